"""The fit of the measures' errors."""

import re
from dataclasses import replace

import numpy as np
import pytest

from odcore import load_model
from odcore.disc.estimate import Estimate
from odcore.training.disc.trainer import train_cup_error
from odcore.training.errors import fit_weights, train_error
from odcore.training.recipe import FitSettings, SetRecipe, shipped_recipe
from odcore.training.run import TrainingRun
from tests.support.photographs import jpeg
from tests.support.samples import sample_of


def test_fitted_errors_cover_new_pairs_and_follow_their_cause():
    rng = np.random.default_rng(0)

    def shot(blur):
        return Estimate(rng.normal(0, np.hypot(0.01, blur)), {"retake": 1, "blur": blur, "never seen": 0})

    pairs = [(shot(one), shot(other)) for one, other in rng.exponential(0.02, (4000, 2))]
    weights = fit_weights(pairs[:2000])
    covered = [abs(a.value - b.value) <= np.hypot(a.error(weights), b.error(weights)) for a, b in pairs[2000:]]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)
    assert shot(0.06).error(weights) > 2 * shot(0).error(weights)


def _run_of_one_patient(numbers, copies):
    recipe = shipped_recipe().model_copy(deep=True)
    recipe.sets = {"clinic": SetRecipe(sha256="", patient=re.compile("^A"))}
    recipe.parts.cup_error = FitSettings(seed=0, copies=copies)
    samples = [replace(sample_of(jpeg(number)), set="clinic", path=f"A{number}.jpg") for number in numbers]
    return TrainingRun(samples, load_model(), recipe=recipe)


@pytest.mark.parametrize(("numbers", "is_fitted"), [((0, 2, 6, 8), True), ((0, 1), False)], ids=["one eye", "two eyes"])
def test_a_recipe_fits_the_error_on_photographs_of_one_eye(numbers, is_fitted):
    train_cup_error(run := _run_of_one_patient(numbers, copies=12))
    assert (run.model.fits["cup_error"]["cup_ratio"]["retake"] < 0.01) == is_fitted
    assert any("Too few eyes" in note for note in run.notes) != is_fitted


def test_an_eye_counts_by_its_photographs_and_not_by_their_square():
    run = _run_of_one_patient((0, 2, 6, 8), copies=1)
    train_error(run, "cup_error", lambda _: {"size": Estimate(1, {"retake": 1})}, {"size": ["retake"]})
    assert run.model.training["parts"]["cup_error"]["scores"] == {"size_pairs": 3}
