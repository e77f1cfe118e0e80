import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from skimage import data

from odcore import load_model, locate
from odcore.geometry.field import apply_mask, field_mask, find_field
from odcore.io.photograph import from_array
from odcore.quality.detail import USABLE, Detail
from odcore.quality.flaws import name_flaw
from odcore.training.quality import trainer
from odcore.training.recipe import FitSettings
from odcore.training.run import TrainingRun
from tests.support.alterations import OF_RUINED
from tests.support.drawn_vessels import hazed
from tests.support.photographs import DISC, FOVEA, FUNDUS, RADIUS, encoded, needs_fundus, retina
from tests.support.samples import sample_of
from tests.support.spoiling import SPOILERS


def around(place, radii):
    (x, y), half = place, radii * RADIUS / 2
    return retina().crop((x - half, y - half, x + half, y + half))


@pytest.mark.parametrize(
    "change",
    [
        lambda p: p,
        lambda p: p.getchannel("G"),
        lambda p: ImageOps.invert(p.getchannel("G")).point(lambda level: level * (level < 250)),
        lambda p: ImageEnhance.Brightness(p).enhance(0.75),
        lambda p: p.resize((400, 400), Image.LANCZOS),
        lambda p: around(DISC, 4),
    ],
    ids=["as it is", "red-free", "bright vessels", "darker pigment", "smaller file", "round the disc"],
)
def test_a_sound_photograph_is_usable_however_it_was_taken(change):
    row = locate(change(retina()))
    assert row.quality > 0.7
    assert row.flaw is None


@pytest.mark.parametrize("flaw", SPOILERS)
def test_a_spoilt_photograph_is_not_usable_and_its_flaw_is_named(flaw):
    row = locate(SPOILERS[flaw](retina()))
    assert (row.quality < USABLE, row.flaw) == (True, flaw)


@pytest.mark.parametrize("kind", OF_RUINED)
def test_marks_and_enhancement_do_not_make_a_ruined_photograph_usable(kind):
    assert locate(OF_RUINED[kind](hazed(retina(), 0.93), None)).quality < USABLE


@needs_fundus
@pytest.mark.parametrize("name", ["1415_right", "2247_left"])
def test_reflections_do_not_put_a_blurred_photograph_in_focus(name):
    picture = Image.open(FUNDUS / f"eval/odir/images/{name}.jpg").convert("RGB")
    assert locate(OF_RUINED["reflections"](picture, None)).quality < USABLE


def test_a_dim_photograph_is_graded_as_a_brighter_one_is():
    dim, brighter = (locate(ImageEnhance.Brightness(retina()).enhance(share)).quality for share in (0.35, 0.7))
    assert dim == pytest.approx(brighter, abs=0.05)
    assert dim > USABLE


def test_noise_is_not_taken_for_detail():
    blurred = np.asarray(SPOILERS["blurred"](retina()))
    noisy = blurred + np.random.default_rng(0).normal(0, 6, blurred.shape) * (blurred > 10)
    assert locate(noisy.clip(0, 255).astype(np.uint8)).quality < USABLE


@pytest.mark.parametrize("seed", range(3))
def test_a_retina_lost_in_blur_and_noise_still_gets_a_quality(seed):
    murky = np.asarray(retina().filter(ImageFilter.GaussianBlur(12 + 4 * seed)), np.float32)
    inside = np.asarray(retina()).max(axis=2, keepdims=True) > 25
    murky = (0.15 * murky + (50, 25, 15) + np.random.default_rng(seed).normal(0, 12, murky.shape)) * inside
    assert locate(murky.clip(0, 255).astype(np.uint8)).quality < USABLE


def test_a_black_frame_has_no_quality_to_speak_of_and_a_page_has_none_at_all():
    black, page = locate(Image.new("RGB", (300, 300))), locate(data.page())
    assert (black.quality, black.flaw, black.view) == (0, "dark", None)
    assert (page.reason, page.quality, page.flaw, page.view) == ("not a retinal photograph", None, None, None)


def test_the_view_is_what_lies_in_the_middle_and_a_cut_disc_is_marked():
    whole, cut = locate(retina()), locate(retina().crop((DISC[0] - 0.5 * RADIUS, 0, 600, 600)))
    assert (whole.view, whole.disc_cut, cut.disc_cut) == ("macula", False, True)
    assert locate(around(DISC, 4)).view == "disc"
    assert locate(around(FOVEA, 7)).view in ("macula", "other")


def test_fitting_flaws_gives_a_part_that_names_them():
    pixels = find_field(from_array(np.asarray(retina()))).pixels
    run = TrainingRun([], None)
    run.training, run.settings = [sample_of(encoded(retina(), "PNG"))], lambda _: FitSettings(seed=0, copies=120)
    trainer.train_flaws(run)
    fit = run.model.fits["flaws"]
    assert fit.keys() == load_model().fits["flaws"].keys()
    mask = field_mask(pixels)
    for flaw in ("dark", "blurred"):
        spoilt = apply_mask(np.asarray(SPOILERS[flaw](Image.fromarray(pixels))), mask)
        assert name_flaw(Detail.of(spoilt, mask), fit) == flaw
