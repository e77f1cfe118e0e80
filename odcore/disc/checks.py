"""Declines a disc or a cup that cannot be measured, and finds the terms of the error of a ratio that can."""

import cv2
import numpy as np

from odcore.disc import reasons
from odcore.disc.estimate import RETAKE, Estimate
from odcore.disc.measures import measure_fovea
from odcore.disc.outline import Outline
from odcore.disc.outlining import CROP_SIZE, DiscAndCup
from odcore.disc.reasons import DiscReason
from odcore.errors import Declined
from odcore.geometry.field import FIELD_SIZE, Field, halved
from odcore.stage import Case

TERMS = RETAKE, "doubt", "blur", "disagreement", "faintness", "flatness", "coarseness"

_LEAST_COLOUR = 0.012
_FAINTEST = 0.05
"""The error grows as the cup's pallor falls, down to this."""
_BURNT = 250
"""A level of green."""


def check_disc_size(radius: float) -> None:
    """Raise `Declined` if a disc of this radius, in the photograph's pixels, is too small."""
    if 2 * radius < reasons.SMALLEST_DISC:
        raise Declined(DiscReason.TOO_SMALL)


def check_colour(field: Field) -> None:
    """Raise `Declined` if the field has one hue throughout, as a grey picture has, or has not a retina's colours."""
    colours = field.pixels[8::16, 8::16].reshape(-1, 3).astype(np.float32)
    _, second, first = np.linalg.eigvalsh(colours.T @ colours)
    if second < _LEAST_COLOUR**2 * first:
        raise Declined(DiscReason.NOT_COLOUR)
    red, _, blue = np.median(colours[colours[:, 1] > 0], axis=0)
    if blue > reasons.MOST_BLUE * red or _mottling(field.pixels) > reasons.MOST_MOTTLING:
        raise Declined(DiscReason.RECOLOURED)


def _mottling(pixels: np.ndarray) -> float:
    """Return how far a typical pixel lies from the hue round it, over the root of the brightness, as noise grows."""
    pixels = halved(pixels)
    own, around = (image[::4, ::4].astype(np.float32) for image in (pixels, cv2.blur(pixels, (9, 9))))
    inside = cv2.erode(own[..., 1], np.ones((5, 5), np.uint8)) > 0
    own, around = own[inside], around[inside]
    off_hue = np.linalg.norm(np.cross(own, around), axis=1) / np.linalg.norm(around, axis=1) ** 1.5
    return float(np.median(off_hue)) if len(off_hue) else 0


def check_in_view(field: Field, disc: Outline) -> None:
    """Raise `Declined` unless the disc, in the photograph's pixels, keeps clear of the field's edge."""
    points = disc.scaled(1 + reasons.EDGE_MARGIN, disc.middle, disc.middle).points
    x, y = np.rint(field.frame.to_canonical(*points.T)).astype(int)
    if min(x.min(), y.min()) < 0 or max(x.max(), y.max()) >= FIELD_SIZE or not field.pixels[y, x, 1].all():
        raise Declined(DiscReason.CUT_OFF)


def check_disc(crop: np.ndarray, outlines: DiscAndCup) -> None:
    """Raise `Declined` for a disc that is burnt out to its edge, drawn on, flat or blurred."""
    disc = outlines.disc
    for radii, most in ((1, reasons.MOST_BURNT), reasons.BURNT_RING):
        x, y = np.rint(disc.scaled(radii, disc.middle, disc.middle).points).astype(int).clip(0, CROP_SIZE - 1).T
        if (crop[y, x, 1] >= _BURNT).mean() > most:
            raise Declined(DiscReason.OVEREXPOSED)
    middle = _middle(crop, disc)
    # The square's corners lie outside the disc, where the field's own edge may be.
    inside = np.hypot(*(np.indices(middle.shape[:2]) - len(middle) / 2)) < 0.9 * min(disc.width, disc.height) / 2
    lines = np.abs(cv2.Laplacian(middle, -1)[inside]).max(axis=1)
    if (lines > reasons.SHARPEST_DETAIL * middle[..., 0].mean()).mean() > 0.01:
        raise Declined(DiscReason.DRAWN_ON)
    if _detail(middle) < reasons.LEAST_DETAIL:
        raise Declined(DiscReason.FLAT)
    if outlines.blur > reasons.MOST_BLUR:
        raise Declined(DiscReason.BLURRED)


def check_upright(case: Case) -> None:
    """Raise `Declined` for a turned picture, in which the cup's height is no longer its vertical extent."""
    if case["fovea_x"] is not None:
        angle = measure_fovea((case["disc_x"], case["disc_y"]), (case["fovea_x"], case["fovea_y"]))["fovea_angle"]
        if abs(angle) > reasons.MOST_TILT:
            raise Declined(DiscReason.TURNED)


def estimate_ratio(crop: np.ndarray, outlines: DiscAndCup, scale: float) -> Estimate:
    """Return the cup's ratio with the terms of its error, or raise `Declined` for a burnt-out or invisible cup.

    `scale` is the number of the photograph's pixels in one of the crop's.
    """
    middle = _middle(crop, outlines.disc)
    if (middle[..., 1] >= _BURNT).mean() > reasons.MOST_BURNT:
        raise Declined(DiscReason.CUP_OVEREXPOSED)
    pallor = _pallor(crop, outlines)
    if outlines.ratio < reasons.SMALL_CUP and pallor < reasons.LEAST_PALLOR:  # The network draws a cup on any disc.
        raise Declined(DiscReason.NO_CUP)
    faintness, flatness = 1 / max(pallor, _FAINTEST), float(middle[..., 1].mean()) / _detail(middle)
    terms = 1, outlines.raw_error, outlines.blur, outlines.disagreement, faintness, flatness, 1 / scale
    return Estimate(outlines.ratio, dict(zip(TERMS, terms, strict=True)))


def _pallor(crop: np.ndarray, outlines: DiscAndCup) -> float:
    """Return by what share the cup's green exceeds the rim's. Vessels darken both, so their paler pixels count."""
    disc, cup = (outline.drawn(CROP_SIZE) > 127 for outline in (outlines.disc, outlines.cup))
    inner, rim = crop[cup, 1], crop[disc & ~cup, 1]
    return float(np.percentile(inner, 80) / (np.percentile(rim, 70) + 0.5)) - 1 if len(inner) and len(rim) else 0


def _detail(pixels: np.ndarray) -> float:
    """Return the contrast at the scale of vessels, in levels of green."""
    green = cv2.extractChannel(pixels, 1)
    return float((cv2.GaussianBlur(green, (0, 0), 1.2) - cv2.GaussianBlur(green, (0, 0), 3)).std())


def _middle(crop: np.ndarray, disc: Outline) -> np.ndarray:
    """Cut a square of 1.6 radii out of the disc's middle, as floats."""
    side = round(1.6 * disc.radius) + 1
    return cv2.getRectSubPix(crop, (side, side), disc.middle, patchType=cv2.CV_32F)
