"""The `disc` measure: the outlines of disc and cup, their sizes, and where the fovea lies."""

import math

import numpy as np

from odcore.disc import checks
from odcore.disc.measures import measure_disc, measure_fovea, measure_outlines
from odcore.disc.outlining import CROP_MIDDLE, CROP_RADIUS, CROP_SIZE, DiscAndCup, outline_crop
from odcore.disc.reasons import MOST_ERROR, DiscReason
from odcore.disc.scale import FOVEA_MICRONS, find_scale, spacing_fits
from odcore.errors import Declined
from odcore.geometry.field import disc_radius
from odcore.stage import Case, Column, Mask, Stage, Values, note_of

NETWORK, FIT, ERROR = "cup", "cup_fit", "cup_error"
"""The model's parts. The fit holds the ratio's `offset`, and the last the weights of its error."""


def _measure(case: Case) -> Values:
    if case["status"] != "ok":
        raise Declined(DiscReason.NOT_OK)
    values: Values = {}
    notes: list[object] = []
    try:
        values |= _outlines(case, notes)
    except Declined as declined:
        notes.append(declined)
    if case["fovea_x"] is None:
        notes.append(DiscReason.NO_FOVEA)
    else:
        values |= measure_fovea((case["disc_x"], case["disc_y"]), (case["fovea_x"], case["fovea_y"]))
    if case.original.microns_per_pixel and not spacing_fits(case, values):
        notes.append(DiscReason.WRONG_SPACING)
    try:
        values |= find_scale(case, values)
    except Declined as declined:
        notes.append(declined)
    return values | {"note": note_of(notes)}


def crop_window(case: Case) -> tuple[float, float, float]:
    """Return the left, top and scale of the crop round the disc, as `Case.cut` and `Mask` take them."""
    scale = disc_radius(case, case.field.frame.scale) / CROP_RADIUS
    return case["disc_x"] + 0.5 - scale * CROP_SIZE / 2, case["disc_y"] + 0.5 - scale * CROP_SIZE / 2, scale


def outline_disc(case: Case) -> tuple[np.ndarray, DiscAndCup]:
    """Return the crop round the disc and the outlines in it, or raise `Declined` if the disc cannot be measured."""
    left, top, scale = crop_window(case)
    checks.check_colour(case.field)
    checks.check_disc_size(scale * CROP_RADIUS)
    crop = case.cut(left, top, scale, (CROP_SIZE, CROP_SIZE))
    outlines = outline_crop(case.model.networks[NETWORK], crop)
    if outlines is None or math.dist(outlines.disc.middle, CROP_MIDDLE) > outlines.disc.radius:
        raise Declined(DiscReason.NO_OUTLINE)
    checks.check_in_view(case.field, outlines.disc.scaled(scale, CROP_MIDDLE, (case["disc_x"], case["disc_y"])))
    checks.check_disc(crop, outlines)
    return crop, outlines


def _outlines(case: Case, notes: list[object]) -> Values:
    (crop, outlines), window, fit = outline_disc(case), crop_window(case), case.model.fits[FIT]
    disc, cup = outlines.disc, outlines.cup_with(fit["offset"])
    values = measure_disc(disc, window[2]) | {"discs": Mask(disc.drawn(CROP_SIZE), *window)}
    try:
        checks.check_upright(case)
        estimate = checks.estimate_ratio(crop, outlines, window[2])
    except Declined as declined:
        notes.append(declined)
        return values
    if (error := estimate.error(case.model.fits[ERROR]["cup_ratio"])) > MOST_ERROR:
        raise Declined(DiscReason.UNCLEAR)
    if not case["eye"]:
        notes.append(DiscReason.NO_EYE)
    values |= measure_outlines(disc, cup, case["eye"], window[2])
    return values | {"cup_ratio_error": round(error, 4), "cups": Mask(cup.drawn(CROP_SIZE), *window)}


DISC = Stage(
    "disc",
    _measure,
    version=7,
    reasons=tuple(DiscReason),
    parts=(NETWORK, FIT, ERROR),
    masks=("discs", "cups"),
    columns=(
        Column("disc_width", float, "The width of the disc's outline, in pixels."),
        Column("disc_height", float, "The height of the disc's outline, in pixels."),
        Column("disc_area", float, "The area inside the disc's outline, in square pixels."),
        Column("cup_ratio", float, "The vertical cup-to-disc ratio: the cup's height over the disc's."),
        Column(
            "cup_ratio_error",
            float,
            "In 95% of photographs, `cup_ratio` lies within this of what photographs of the same eye give on average. "
            "Differences between experts come on top.",
        ),
        Column("cup_area_ratio", float, "The cup's area over the disc's."),
        Column("rim_above", float, "From the disc's top to the cup's, as a share of the disc's height."),
        Column("rim_below", float, "From the disc's bottom to the cup's, as a share of the disc's height."),
        Column("rim_nasal", float, "From the disc's nasal edge to the cup's, as a share of the disc's width."),
        Column("rim_temporal", float, "From the disc's temporal edge to the cup's, as a share of the disc's width."),
        Column("fovea_distance", float, "From the disc's centre to the fovea, in pixels."),
        Column("fovea_angle", float, "How far the fovea lies below the disc's level, in degrees, in either eye."),
        Column("microns_per_pixel", float, "The size of a pixel on the retina, in µm."),
        Column(
            "microns_source",
            str,
            "`given`: a fact. `dicom`: the file's own spacing. `fovea`: an estimate that takes `fovea_distance` as "
            f"{FOVEA_MICRONS} µm.",
        ),
    ),
    methods="A convolutional network outlined the disc and its cup in the original's pixels, and the vertical "
    "cup-to-disc ratio was taken from the outlines' heights. Unless a file's DICOM spacing or a known scale was "
    f"given, micrometres assume that the fovea lies {FOVEA_MICRONS} µm from the disc's centre, the mean of adults over "
    "50, whose standard deviation is 7% (Jonas et al. 2015); they are not corrected for the length of the eye.",
)
