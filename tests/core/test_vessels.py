from bisect import bisect
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter, ImageOps
from scipy.ndimage import binary_dilation, binary_opening
from skimage import data

from odcore import load_model, locate
from odcore.drawing import draw_result
from odcore.geometry.field import find_field
from odcore.io.photograph import from_array
from odcore.io.pillow import from_pillow
from odcore.labels.metrics import dice
from odcore.training.run import Round, TrainingRun
from odcore.training.vessels.pseudo_labels import pseudo_label_vessels
from odcore.training.vessels.trainer import prepare_sample, train_vessels
from odcore.training.vessels.views import VesselSample, vessel_batch
from odcore.training.vessels.widths import normalise_widths
from odcore.vessels.centrelines import Centrelines
from odcore.vessels.errors import TERMS
from odcore.vessels.masks import vessel_mask
from odcore.vessels.stage import VESSELS
from odcore.vessels.view import Disc
from tests.support.alterations import OF_SOUND, cropped
from tests.support.drawn_vessels import DISC, SIDE, course, drawn, hazed, maps_of, true_calibre, true_tortuosity
from tests.support.photographs import FUNDUS, encoded, needs_fundus, retina
from tests.support.rows import assert_explained
from tests.support.samples import sample_of

COLUMNS = [column.name for column in VESSELS.columns if not column.name.endswith("_error")]
STRAIGHT = course(0, 1)
rows, columns = np.indices((SIDE, SIDE))


@pytest.fixture(scope="module")
def picture():
    return Image.fromarray(data.retina())


@pytest.fixture(scope="module")
def row(picture):
    return locate(picture, measure="vessels")


@pytest.fixture(scope="module")
def spokes():
    return drawn([5] * 6, [8] * 6, 0.3, STRAIGHT)


def values(row):
    return {name: vars(row)[name] for name in COLUMNS}


def restored(row):
    return {kind: mask.restore(row.width, row.height) for kind, mask in row.masks.items()}


@settings(max_examples=6)
@given(st.floats(3, 5), st.floats(0.1, 6.2), st.floats(0, 0.12), st.floats(1.2, 3))
def test_drawn_vessels_are_measured_at_any_angle(narrowest, turn, height, wavelength):
    arteries, path = narrowest + np.array([0, 2.2, 0.7, 3.1, 1.3, 4, 0.2]), course(height, wavelength)
    found, notes = maps_of(*drawn(arteries, 1.4 * arteries, turn, path)).measure()
    assert not notes
    assert found["artery_calibre"] == pytest.approx(true_calibre(arteries, 0.88), rel=0.02)
    assert found["vein_calibre"] == pytest.approx(true_calibre(1.4 * arteries, 0.95), rel=0.02)
    for name in ("tortuosity", "artery_tortuosity", "vein_tortuosity"):
        assert found[name] == pytest.approx(true_tortuosity(path), abs=0.004)


def test_density_is_the_share_covered_and_the_dimension_grows_from_that_of_a_line(spokes):
    few, many = maps_of(*spokes).measure()[0], maps_of(*drawn([2.6] * 20, [2.6] * 20, 0.3, STRAIGHT)).measure()[0]
    assert few["vessel_density"] == pytest.approx(6 * 13 / DISC.radius * 3.5 / (np.pi * (5**2 - 1.5**2)), rel=0.02)
    assert few["fractal_dimension"] == pytest.approx(1, abs=0.1)
    assert 1.3 < many["fractal_dimension"] < 2


def test_an_artery_that_runs_against_a_vein_is_not_measured_with_it(spokes):
    arteries, veins = np.zeros_like(spokes)
    for side in (columns > DISC.x + 70, columns < DISC.x - 70):
        arteries |= side & (rows >= 380) & (rows < 386)
        veins |= side & (rows >= 386) & (rows < 395)
    found = maps_of(arteries | spokes[0], veins | spokes[1]).measure()[0]
    assert found["artery_calibre"] == pytest.approx(true_calibre([6, 6, 5, 5, 5, 5], 0.88), rel=0.03)
    assert found["vein_calibre"] == pytest.approx(true_calibre([9, 9, 8, 8, 8, 8], 0.95), rel=0.03)


@pytest.mark.parametrize("score", [-0.6, 0, 0.3])
def test_a_vessel_of_doubtful_kind_counts_for_each_kind_by_its_probability(spokes, score):
    doubtful = (columns > DISC.x + 70) & (rows >= 380) & (rows < 392)
    maps = maps_of(spokes[0] | doubtful, spokes[1])
    calibres = replace(maps, artery_score=np.where(doubtful, np.float32(score), maps.artery_score)).calibres
    as_artery, as_vein = 12 * np.sqrt([(1 + score) / 2, (1 - score) / 2])
    assert [calibre.width * DISC.radius for calibre in calibres.values()] == pytest.approx(
        [true_calibre([as_artery, *[5] * 6], 0.88), true_calibre([as_vein, *[8] * 6], 0.95)], rel=0.02
    )


def test_likely_veins_do_not_make_up_for_missing_arteries(spokes):
    maps = maps_of(spokes[0] & (rows < DISC.y), spokes[1])
    assert "too few vessels for artery_calibre" in replace(maps, artery_score=0.7 * maps.artery_score).measure()[1]


def test_a_vessel_keeps_its_kind_through_a_crossing_and_one_that_cannot_be_told_has_none():
    level, upright, alone = abs(rows - 100) < 3, (abs(columns - 200) < 3) & (abs(rows - 100) < 40), abs(rows - 700) < 3
    maps = maps_of(level | alone, upright)
    maps = replace(maps, coverage=maps.coverage * (columns < 260), artery_score=np.float32(level & (columns < 195)))
    arteries, veins = (mask > 0 for mask in maps.tree.paint(maps.kinds, level.shape))
    places = [100, 130, 100], [240, 200, 200]  # Further along, on the other vessel, and on both.
    assert (arteries[places].tolist(), veins[places].tolist()) == ([True, False, True], [False, True, True])
    assert not (arteries | veins)[700].any()


def test_the_field_alone_gives_nearly_the_measured_mask():
    mask = vessel_mask(find_field(from_array(np.asarray(retina()))), load_model())
    assert set(np.unique(mask)) == {0, 255}
    assert dice(mask > 0, locate(retina(), measure="vessels").mask("vessels")) > 0.85


def test_what_is_missing_leaves_its_own_values_empty_and_says_why(spokes):
    arteries, veins = spokes
    found, notes = maps_of(arteries & (rows < DISC.y), veins).measure()
    assert "too few vessels for artery_calibre" in notes
    assert found.keys() == set(COLUMNS) - {"artery_calibre", "av_ratio"}

    found, notes = maps_of(arteries, veins, inside=np.uint8(255) * (columns < DISC.x - 20)).measure()
    assert not found
    assert all("in view" in note for note in notes)

    found, notes = maps_of(arteries | veins, arteries | veins).measure()
    assert "cannot be told apart" in notes[0]
    assert found.keys() == {"tortuosity", "vessel_density", "fractal_dimension"}

    assert "cannot be told apart" in maps_of(arteries & False, arteries | veins).measure()[1][0]

    maps = maps_of(arteries, veins)
    assert replace(maps, coverage=maps.coverage * 0.45).measure()[1] == ["the vessels are too faint to trace"]

    assert not maps_of(arteries & False, veins & False).measure()[0]


def test_a_photograph_gets_values_in_its_own_pixels_however_it_is_shown(picture, row):
    assert row.vessels_note is None
    assert 0.5 < row.av_ratio < 1
    copy = locate(ImageOps.scale(ImageOps.mirror(picture), 0.75, Image.LANCZOS), measure="vessels")
    assert values(copy) == pytest.approx(
        {name: value * (0.75 if "calibre" in name else 1) for name, value in values(row).items()}, rel=0.06
    )
    masks = restored(row)
    assert not ((masks["arteries"] | masks["veins"]) & ~masks["vessels"]).any()
    green = np.asarray(picture)[..., 1]
    assert green[masks["veins"]].mean() < green[masks["arteries"]].mean()


@pytest.mark.parametrize(
    ("spoil", "note"),
    [
        (ImageOps.grayscale, "not a colour photograph"),
        (lambda picture: picture.filter(ImageFilter.GaussianBlur(4)), "round the disc are too blurred"),
        (partial(hazed, veil=0.8), "the quality is too low"),
        (lambda picture: OF_SOUND["red and blue swapped"](picture, None), "the colours"),
        (lambda picture: picture.reduce(4), "too small"),
        (lambda picture: Image.new("RGB", (300, 300)), "the row is not ok"),
    ],
)
def test_a_poor_picture_gets_masks_and_a_reason_but_no_density(picture, spoil, note):
    row = locate(spoil(picture), measure="vessels")
    assert row.vessel_density is row.fractal_dimension is None
    assert note in row.vessels_note
    assert "failed" not in row.vessels_note
    assert_explained(vars(row), VESSELS)
    assert row.masks.keys() == set(VESSELS.masks)


def test_a_shadow_does_not_pass_for_retina_without_vessels(picture, row):
    def shaded(radii):
        pixels = np.array(picture)
        pixels[: round(row.disc_y - radii * row.disc_radius), : round(row.disc_x + 2 * row.disc_radius)] = 20, 10, 5
        return locate(pixels, measure="vessels")

    assert shaded(3.8).vessel_density == pytest.approx(row.vessel_density, rel=0.07)
    deep = shaded(2.2)
    assert deep.vessel_density is None
    assert "too little of the outer zone is in view" in deep.vessels_note
    assert_explained(vars(deep), VESSELS)


@pytest.mark.parametrize(("radii", "may_be_empty"), [(1.7, ()), (1.3, ("artery_calibre", "vein_calibre", "av_ratio"))])
def test_a_frame_that_cuts_off_the_nasal_side_hardly_moves_the_values(picture, row, radii, may_be_empty):
    whole = Image.new("RGB", picture.size)
    whole.paste(picture.crop((left := round(row.disc_x - radii * row.disc_radius), 0, *picture.size)), (left, 0))
    cut = locate(whole, measure="vessels")
    given = {name: value for name, value in values(cut).items() if value or name not in may_be_empty}
    assert given == pytest.approx({name: values(row)[name] for name in given}, rel=0.05)
    assert_explained(vars(cut), VESSELS)


@pytest.mark.parametrize(("width", "counts"), [(10, False), (2, True)])
def test_a_tracing_that_runs_back_along_the_next_vessel_is_no_bend(width, counts):
    out, turn = np.arange(100.0), np.linspace(-np.pi / 2, np.pi / 2, 20)
    points = np.vstack(
        [np.c_[out, 0 * out], np.c_[100 + 6 * np.cos(turn), 6 + 6 * np.sin(turn)], np.c_[out[::-1], 0 * out + 12]]
    )
    ones = np.ones(len(points), int)
    lines = Centrelines.from_points(points, width * ones, ones, ones, Disc(0, 0, 50))
    assert (lines.tortuosity(lines.kinds == 1)[0] > 1.001) == counts


def test_a_crop_is_declined_at_the_same_blur_as_its_whole_field(picture, row):
    def most_blur(cut):
        def is_declined(thousandths):
            blurred = picture.filter(ImageFilter.GaussianBlur(thousandths / 1000 * row.disc_radius))
            return locate(cut(blurred, row), measure="vessels").vein_calibre is None

        return bisect(range(10, 42), False, key=is_declined) + 10

    whole = most_blur(lambda blurred, _: blurred)
    assert 10 < whole < 42
    assert most_blur(cropped) == pytest.approx(whole, rel=0.1)


def test_the_errors_cover_what_haze_changes(picture, row):
    poorer = locate(hazed(picture, 0.5), measure="vessels")
    for name in ("artery_calibre", "vein_calibre", "av_ratio"):
        value, error = vars(poorer)[name], vars(poorer)[f"{name}_error"]
        assert abs(value - vars(row)[name]) < error < 0.3 * value


def test_a_value_whose_error_makes_it_useless_is_empty(picture):
    model = load_model()
    fit = model.fits["calibre_error"] | {"vein_calibre": dict.fromkeys(TERMS, 1)}
    row = locate(picture, model=replace(model, fits=model.fits | {"calibre_error": fit}), measure="vessels")
    assert row.vessels_note == "vein_calibre is too uncertain"
    assert_explained(vars(row), VESSELS)


@pytest.mark.parametrize("kind", ["cropped", "narrow field"])
def test_a_crop_gives_the_calibres_of_the_whole_field_and_no_density(picture, row, kind):
    part = locate(OF_SOUND[kind](picture, row), measure="vessels")
    for name in ("artery_calibre", "vein_calibre", "av_ratio"):
        assert vars(part)[name] == pytest.approx(vars(row)[name], rel=0.05)
    assert part.vessel_density is None


@pytest.mark.parametrize("drawn_width", [6.5, 9])
def test_bold_and_thin_masks_of_one_picture_teach_one_width(drawn_width):
    pixels = np.full((SIDE, SIDE, 3), (180, 100, 50), np.uint8)
    pixels[(true := drawn([8] * 3, [8] * 3, 0.1, STRAIGHT).any(0))] = 150, 70, 45
    mask = drawn([drawn_width] * 3, [drawn_width] * 3, 0.1, STRAIGHT).any(0) * np.uint8(255)
    assert normalise_widths(mask, pixels).sum() / 255 == pytest.approx(0.95 * true.sum(), rel=0.08)


def test_the_overlay_marks_only_what_was_measured(picture, row):
    field = find_field(from_pillow(picture))

    def changed(values):
        drawn = draw_result(field, values, row.masks, landmarks=False)
        return (drawn != field.pixels).any(axis=2)

    x, y = field.frame.to_canonical(row.disc_x, row.disc_y)
    radii = np.hypot(*(np.indices((512, 512)).T - (x, y)).T).T * field.frame.scale / row.disc_radius
    measured, zones_only = changed(vars(row)), changed(vars(row) | dict.fromkeys(COLUMNS))
    assert not measured[(radii < 1.4) | (radii > 5.1)].any()
    assert measured[abs(radii - 2.5) < 0.4].any()
    assert zones_only.any()
    assert not zones_only[abs(radii - 2.5) < 0.4].any()


def test_colour_alone_labels_the_darker_vessels_veins():
    arteries, veins = drawn([6] * 12, [6] * 12, 0.1, STRAIGHT)
    pixels = np.full((SIDE, SIDE, 3), (180, 100, 50), np.uint8)
    pixels[arteries], pixels[veins] = (170, 75, 45), (150, 70, 45)
    kinds = pseudo_label_vessels(VesselSample(pixels, DISC, (arteries | veins) * np.uint8(255)), None, None).kinds
    assert min(kinds[arteries].mean(), -kinds[veins].mean()) > 0.7


def test_training_lays_wide_arteries_against_wide_veins_among_many_fine_ones():
    arteries, veins = drawn(*[[7] + [2] * 11] * 2, 0.1, STRAIGHT)
    pixels = np.full((SIDE, SIDE, 3), (180, 100, 50), np.uint8)
    sample = VesselSample(pixels, DISC, (arteries | veins) * np.uint8(255), arteries.astype(np.int8) - veins)

    def patches_with_such_a_pair(touching):
        round_, rng = Round(1, 1, 1, touching=touching), np.random.default_rng(0)
        maps = [view["kinds"] for _ in range(6) for view in vessel_batch([sample], round_, rng)]
        near = [[binary_dilation(binary_opening(k * m > 0.5, np.ones((2, 2)))) for k in (1, -1)] for m in maps]
        return sum((artery & vein).sum() > 15 for artery, vein in near)

    assert patches_with_such_a_pair(0) <= 3 < 12 <= patches_with_such_a_pair(0.8)


def test_training_tunes_the_network_on_a_users_masks(picture, row, tmp_path):
    pytest.importorskip("torch")
    masks, content, model = restored(row), encoded(picture), load_model()
    files = {kind: tmp_path / f"{kind}.png" for kind in ("arteries", "veins")}
    for kind, file in files.items():
        Image.fromarray(masks[kind]).save(file)
    sample = sample_of(content, **files)
    prepared = prepare_sample(run := TrainingRun([sample], model, steps=2, force=True), sample)
    assert (prepared.kinds[row.masks["arteries"].pixels] == 1).mean() > 0.85
    assert (prepared.kinds[row.masks["veins"].pixels] == -1).mean() > 0.85

    train_vessels(kept := TrainingRun([sample], model, steps=0))
    assert kept.model.parts == model.parts
    train_vessels(unchecked := TrainingRun([sample], model, steps=2))
    assert (unchecked.model.parts, "Too few masks" in unchecked.notes[0]) == (model.parts, True)
    train_vessels(run)
    for kind, mask in restored(locate(picture, model=run.model, measure="vessels")).items():
        assert 0.8 < dice(mask, masks[kind]) < 1


def test_a_tuned_network_that_does_worse_on_held_out_masks_is_not_taken(picture, row, tmp_path):
    pytest.importorskip("torch")
    for name, mask in (("right", restored(row)["vessels"]), ("wrong", ~restored(row)["vessels"])):
        Image.fromarray(mask).save(tmp_path / f"{name}.png")
    right, wrong = (sample_of(encoded(picture), vessels=tmp_path / f"{name}.png") for name in ("right", "wrong"))
    run = TrainingRun([replace(right, hash="0" * 16), replace(wrong, hash="1" * 16)], load_model())
    run.rounds = lambda *_: [Round(8, 0.3, 0)]
    train_vessels(run)
    assert run.model.parts == load_model().parts
    assert "On 1 held-out masks" in run.notes[0]
    assert "The starting one is kept" in run.notes[0]


@needs_fundus
def test_the_masks_agree_with_experts():
    for name, kinds, least in (
        ("drive/images/21_training.png", ["vessels"], 0.78),
        ("hrf-av/images/01_h.jpg", ["arteries", "veins"], 0.62),
    ):
        file = FUNDUS / "eval" / name
        found = restored(locate(file, measure="vessels"))
        for kind in kinds:
            assert dice(found[kind], np.asarray(Image.open(file.parents[1] / kind / f"{file.stem}.png"))) > least
