import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter, ImageOps

from odcore import OdscreenError, load_model, locate
from odcore.disc.measures import measure_fovea, measure_outlines
from odcore.disc.outline import trace
from odcore.disc.stage import DISC
from odcore.geometry.field import find_field
from odcore.io.pillow import from_pillow
from odcore.labels.label import Label
from odcore.pipeline import Pipeline
from odcore.training.disc.trainer import train_cup
from odcore.training.run import TrainingRun
from tests.support import photographs
from tests.support.alterations import OF_SOUND
from tests.support.photographs import FUNDUS, RADIUS, SIDE, jpeg, needs_fundus, retina
from tests.support.rows import assert_explained
from tests.support.samples import sample_of

X, Y = photographs.DISC


def ellipse(x, y, across, down, turn=0.0):
    """A mask, and the ellipse's own width and height."""
    rows, columns = np.indices((500, 500))
    along = (columns - x + 1j * (rows - y)) * np.exp(-1j * turn)
    cos, sin = np.cos(turn), np.sin(turn)
    size = 2 * np.hypot([across * cos, across * sin], [down * sin, down * cos])
    return np.hypot(along.real / across, along.imag / down) <= 1, size


def corrected(picture, centre=(X, Y), radius=RADIUS, fovea=None, **about_file):
    """The measure round a centre that a person gave."""
    photograph, pipeline = replace(from_pillow(picture), **about_file), Pipeline(load_model(), measures=[DISC])
    correction = json.dumps({"disc": centre, "radius": radius} | ({"fovea": fovea} if fovea else {}))
    return pipeline.run(DISC, pipeline.case(find_field(photograph), lambda _: photograph, correction))


@pytest.fixture(scope="module")
def row():
    return locate(retina(), measure="disc")


@given(*[st.floats(*span) for span in ((130, 170), (0.75, 1.3), (0, 3), (0.3, 0.65), (-12, 12), (-12, 12))])
def test_drawn_ellipses_are_measured_within_one_percent(radius, aspect, turn, share, right, down):
    disc, (width, height) = ellipse(250.3, 249.6, radius, radius * aspect, turn)
    cup, (cup_width, cup_height) = ellipse(250.3 + right, 249.6 + down, radius * share * 0.9, radius * share)
    assert measure_outlines(trace(disc), trace(cup), "right", scale=2) == pytest.approx(
        {
            "disc_width": 2 * width,
            "disc_height": 2 * height,
            "disc_area": 4 * np.pi * radius**2 * aspect,
            "cup_ratio": cup_height / height,
            "cup_area_ratio": 0.9 * share**2 / aspect,
            "rim_above": (height / 2 - cup_height / 2 + down) / height,
            "rim_below": (height / 2 - cup_height / 2 - down) / height,
            "rim_nasal": (width / 2 - cup_width / 2 - right) / width,
            "rim_temporal": (width / 2 - cup_width / 2 + right) / width,
        },
        rel=0.01,
        abs=0.5 / height,  # A mask cannot place a thin rim more finely than half a pixel.
    )


def test_an_outline_is_one_region_that_stays_inside_another_and_is_drawn_as_measured():
    disc = trace(ellipse(200, 200, 80, 90)[0] | ellipse(330, 200, 30, 30)[0])
    assert (disc.width, disc.height, *disc.middle) == pytest.approx((160, 180, 200, 200), abs=0.6)
    assert disc.drawn(500).sum() / 255 == pytest.approx(disc.area, rel=0.003)
    cup = trace(ellipse(200, 240, 50, 70)[0]).within(disc)
    assert not (cup.drawn(500) > disc.drawn(500)).any()
    assert trace(np.zeros((50, 50))) is None


def test_the_fovea_angle_has_one_sign_for_both_eyes():
    below = {"fovea_distance": 50, "fovea_angle": 36.87}
    assert measure_fovea((100, 100), (140, 130)) == measure_fovea((100, 100), (60, 130)) == below
    assert measure_fovea((100, 100), (60, 70))["fovea_angle"] == -36.87


def test_every_column_is_filled_and_agrees_with_the_masks(row):
    assert [column.name for column in DISC.columns if getattr(row, column.name) is None] == []
    assert row.disc_note is None
    disc, cup = (row.masks[kind].restore(SIDE, SIDE) for kind in DISC.masks)
    assert np.argwhere(disc).mean(axis=0) == pytest.approx((Y, X), abs=6)
    assert row.disc_area == pytest.approx(disc.sum(), rel=0.01)
    assert row.disc_height == pytest.approx(2 * RADIUS, rel=0.2)
    assert row.cup_area_ratio == pytest.approx(cup.sum() / disc.sum(), abs=0.01)
    assert not (cup & ~disc).any()
    assert row.rim_above + row.cup_ratio + row.rim_below == pytest.approx(1, abs=0.001)
    assert (row.microns_source, row.microns_per_pixel * row.fovea_distance) == ("fovea", pytest.approx(4760, abs=1))


def test_a_mirror_image_is_the_other_eye_with_the_same_measures(row):
    mirrored = locate(ImageOps.mirror(retina()), measure="disc")
    assert {row.eye, mirrored.eye} == {"left", "right"}
    for name in ("cup_ratio", "rim_above", "rim_nasal", "rim_temporal"):
        assert getattr(mirrored, name) == pytest.approx(getattr(row, name), abs=0.02)


def test_a_rough_correction_gives_the_same_outlines_and_the_file_gives_the_scale(row):
    values = corrected(retina(), (X + 14, Y - 12), 1.3 * RADIUS, microns_per_pixel=21.5)
    assert values["cup_ratio"] == pytest.approx(row.cup_ratio, abs=0.02)
    assert values["disc_area"] == pytest.approx(row.disc_area, rel=0.05)
    assert (values["microns_per_pixel"], values["microns_source"]) == (21.5, "dicom")


@pytest.mark.parametrize(
    ("rim", "stretch", "note"),
    [(True, 1.15, "was resized"), (True, 0.75, "was resized"), (False, 1.4, "may have been"), (False, 1, None)],
)
def test_a_picture_resized_out_of_shape_has_no_scale(row, rim, stretch, note):
    left, top = (0, 0) if rim else (X - 1.4 * RADIUS, Y - 2.5 * RADIUS)
    picture = retina() if rim else retina().crop((left, top, row.fovea_x + RADIUS, Y + 2.5 * RADIUS))
    picture = picture.resize((picture.width, round(picture.height * stretch)))
    disc, fovea = ((x - left, (y - top) * stretch) for x, y in ((X, Y), (row.fovea_x, row.fovea_y)))
    values = corrected(picture, disc, fovea=fovea)
    assert values["microns_per_pixel"] == (None if note else pytest.approx(row.microns_per_pixel, rel=0.03))
    assert (note or "") in (values["disc_note"] or "")
    assert_explained(values, DISC)


def test_no_scale_rests_on_a_doubtful_fovea():
    model = load_model()
    doubting = model.fits["fovea"] | {"intercept": -50.0}
    row = locate(retina(), model=replace(model, fits=model.fits | {"fovea": doubting}), measure="disc")
    assert (row.fovea_confidence < 0.5, row.microns_per_pixel) == (True, None)
    assert row.disc_note == "the fovea is too doubtful for a scale"
    assert_explained(vars(row), DISC)


def test_blur_widens_the_error(row):
    blurred = corrected(retina().filter(ImageFilter.GaussianBlur(0.06 * RADIUS)))
    assert blurred["cup_ratio_error"] > max(row.cup_ratio_error, abs(blurred["cup_ratio"] - row.cup_ratio))


@pytest.mark.parametrize(
    ("picture", "centre", "radius", "note"),
    [
        (retina().convert("L"), (X, Y), RADIUS, "not a colour"),
        (ImageOps.colorize(retina().convert("L"), "black", "orange"), (X, Y), RADIUS, "not a colour"),
        (retina().filter(ImageFilter.GaussianBlur(0.2 * RADIUS)), (X, Y), RADIUS, "too blurred"),
        (retina().crop((75, 0, SIDE, SIDE)), (X - 75, Y), RADIUS, "cut off"),
        (retina().reduce(3), (X / 3, Y / 3), RADIUS / 3, "too small"),
        (retina().point(lambda level: level // 12), (X, Y), RADIUS, "dark"),
        (retina().point(lambda level: min(3 * level, 255)), (X, Y), RADIUS, "overexposed"),
        (retina(), (330, 420), RADIUS, "no disc"),
    ],
    ids=["grey", "tinted", "blurred", "cut off", "small", "dark", "overexposed", "elsewhere"],
)
def test_what_cannot_be_trusted_is_empty_and_says_why(picture, centre, radius, note):
    values = corrected(picture, centre, radius)
    assert note in values["disc_note"]
    assert_explained(values, DISC)
    assert [values[name] for name in ("disc_area", "cup_ratio", "cup_ratio_error", "discs", "cups")] == [None] * 5


@pytest.mark.parametrize(
    ("kind", "note"),
    [
        ("flattened", "colours"),
        ("red and blue swapped", "colours"),
        ("equalised by channel", "colours"),
        ("outlined", "drawn"),
    ],
)
def test_a_recoloured_or_drawn_on_disc_is_not_measured(row, kind, note):
    values = corrected(OF_SOUND[kind](retina(), row))
    assert (note in values["disc_note"], values["cup_ratio"], values["disc_area"]) == (True, None, None)


def repainted(row, radii, colour):
    """The photograph with the disc's middle in one colour, beneath its vessels."""
    pixels = np.asarray(retina(), np.float32)
    ground = cv2.morphologyEx(pixels, cv2.MORPH_CLOSE, np.ones((9, 9)))
    depth = radii - np.hypot(*(np.indices((SIDE, SIDE)).T - (row.disc_y, row.disc_x)).T) / row.disc_radius
    gain = 1 + (colour / (ground + 1) - 1) * (8 * depth).clip(0, 1)[..., None]
    return Image.fromarray((pixels * gain).clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize(
    ("alter", "note"),
    [
        (lambda _: retina().transpose(Image.ROTATE_90), "turned"),
        (lambda row: repainted(row, 0.9, (250, 165, 115)), "no cup can be seen"),
        (lambda _: retina().point(lambda level: min(1.55 * level, 255)), "the cup is overexposed"),
    ],
    ids=["turned", "no cup", "burnt-out cup"],
)
def test_a_disc_whose_cup_cannot_be_measured_keeps_its_size(row, alter, note):
    altered = locate(alter(row), measure="disc")
    assert (altered.cup_ratio, list(altered.masks)) == (None, ["discs"])
    assert note in altered.disc_note
    assert altered.disc_area == pytest.approx(row.disc_area, rel=0.1)
    assert_explained(vars(altered), DISC)


def test_a_disc_that_is_burnt_out_nearly_to_its_edge_has_no_size(row):
    burnt = locate(repainted(row, 0.8, (400, 330, 220)), measure="disc")
    assert (burnt.disc_area, burnt.disc_note) == (None, "the disc is overexposed")


def test_a_row_that_is_not_ok_is_not_measured():
    row = locate(Image.new("RGB", (300, 300), "grey"), measure="disc")
    assert (row.disc_note, row.cup_ratio, row.masks) == ("the row is not ok", None, {})


@needs_fundus
def test_discs_of_a_camera_that_trained_nothing_have_the_labelled_size():
    labels = [line.split(",") for line in (FUNDUS / "eval/drions/labels.csv").read_text().splitlines()[1::12]]
    rows = [(locate(FUNDUS / "eval/drions/images" / name, measure="disc"), float(r)) for name, _, _, r in labels]
    assert np.median([abs(row.disc_area / (np.pi * radius**2) - 1) for row, radius in rows if row.disc_area]) < 0.15


def trained(samples, **options):
    train_cup(run := TrainingRun(samples, load_model(), **options))
    return run.model, run.notes


def sample(number, ratio=None, **masks):
    return sample_of(jpeg(number), Label(cup_ratio=ratio), **masks)


def test_ratios_alone_set_the_offset_and_the_cup_is_drawn_to_match(row):
    model, notes = trained([sample(number, row.cup_ratio - 0.1) for number in range(6)])
    shifted = locate(retina(), model=model, measure="disc")
    assert "6 labelled cup ratios" in notes[0]
    assert (shifted.cup_ratio, shifted.disc_area) == (pytest.approx(row.cup_ratio - 0.1, abs=0.025), row.disc_area)
    drawn = [trace(shifted.masks[kind].levels / 255).height for kind in DISC.masks]
    assert drawn[1] / drawn[0] == pytest.approx(shifted.cup_ratio, abs=0.01)


def test_too_few_or_unlikely_ratios_set_nothing():
    model, notes = trained([sample(0, 0.5)])
    assert model.identity == load_model().identity
    assert "too few" in notes[0]
    with pytest.raises(OdscreenError, match="more than experts differ"):
        trained([sample(number, 1.0) for number in range(5)])


def test_tuning_moves_the_cup_towards_the_drawn_ones(row, tmp_path):
    pytest.importorskip("torch")
    samples = []
    for number in range(6):
        found = locate(photographs.variant(number)[0], measure="disc")
        larger = ellipse(found.disc_x / 1.2, found.disc_y / 1.2, *[0.8 * found.disc_height / 2.4] * 2)[0]
        Image.fromarray(larger).resize((SIDE, SIDE)).save(path := tmp_path / f"{number}.png")
        samples.append(sample(number, cups=path))
    model, notes = trained(samples, steps=25)
    assert "held-out masks" in notes[0]
    assert locate(retina(), model=model, measure="disc").cup_ratio > row.cup_ratio + 0.03
