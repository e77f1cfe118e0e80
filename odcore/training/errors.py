"""Fits the weights of a measure's errors, so that they cover the gaps between photographs of one eye."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from odcore.disc.estimate import RETAKE, Estimate
from odcore.errors import Declined
from odcore.stage import Case
from odcore.training.copies import retaken
from odcore.training.run import TrainingRun
from odcore.training.sample import Sample

COVERAGE = 0.95
"""The share of pairs that their joint error is to cover."""

_FEWEST_PAIRS = 30
_MOST_WIDENING = 1.15
"""The most that an error is widened for its worst third, which one eye's many pairs can fill by chance."""
_EVEN_SHARE = 0.4
"""This share of the error is spread evenly over its terms, since each matters on some camera that was not seen."""

Estimator = Callable[[Case], Mapping[str, Estimate]]
"""Returns a case's estimates by column, in the photograph's pixels where they are lengths, or raises `Declined`."""


def train_error(run: TrainingRun, part: str, estimator: Estimator, terms: Mapping[str, Sequence[str]]) -> None:
    """Fit the `part` that holds a weight for each of the `terms` of each column.

    Only a recipe says which photographs are of one patient. Without one, the model borrows the shipped part.
    """
    if not run.recipe:
        return
    pairs, fit, scores = _pairs(run, part, estimator), {}, {}
    for column, names in terms.items():
        scores[f"{column}_pairs"] = len(pairs[column])
        if len(pairs[column]) < _FEWEST_PAIRS:
            run.notes.append(f"Too few eyes were photographed twice to fit the error of {column}, so it will be empty.")
            fit[column] = dict.fromkeys(names, 1.0)
        else:
            fit[column] = fit_weights(pairs[column])
    run.add(**{part: fit})
    run.record(part, run.training, run.validation, scores)


def fit_weights(pairs: Sequence[tuple[Estimate, Estimate]]) -> dict[str, float]:
    """Return the terms' weights, with which `COVERAGE` of the pairs lie within their joint error."""
    from scipy.optimize import nnls

    names = list(pairs[0][0].terms)
    squares = np.array([[one.terms[name] ** 2 + other.terms[name] ** 2 for name in names] for one, other in pairs])
    gaps = np.array([(one.value - other.value) ** 2 for one, other in pairs])
    typical = squares.sum(axis=0) / np.count_nonzero(squares, axis=0).clip(1)  # A rare term must not weigh more.
    weights = even = np.divide(gaps.mean() / len(names), typical, out=np.zeros(len(names)), where=typical > 0)
    for _ in range(6):  # A squared gap scatters in proportion to its mean, and is weighted to suit.
        expected = squares @ weights + 1e-12
        weights = nnls(squares / expected[:, None], gaps / expected)[0]
    weights = (1 - _EVEN_SHARE) * weights + _EVEN_SHARE * even
    # The claim must hold where each term is small, middling and large, not only on average.
    needed = gaps / (squares @ weights + 1e-12)
    orders = (squares[:, index].argsort(kind="stable") for index, name in enumerate(names) if name != RETAKE)
    worst = max(np.quantile(third, COVERAGE) for order in orders for third in np.array_split(needed[order], 3))
    weights *= min(worst, _MOST_WIDENING**2 * np.quantile(needed, COVERAGE))
    return {name: float(f"{weight:.4g}") for name, weight in zip(names, weights, strict=True)}


def _pairs(run: TrainingRun, part: str, estimator: Estimator) -> dict[str, list[tuple[Estimate, Estimate]]]:
    """Pair each photograph and its poorer copies with the next photograph of its eye and its copies, by column.

    If all were paired with all, the few eyes with the most visits would decide the fit.
    """
    eyes, settings = list(_repeated_eyes(run)), run.settings(part)
    rng, count = np.random.default_rng(settings.seed), round(settings.copies / max(sum(map(len, eyes)), 1))
    pairs: dict[str, list[tuple[Estimate, Estimate]]] = defaultdict(list)
    for index in run.progress(part, len(eyes)):
        shots = [_estimates(run, sample, estimator, count, rng) for sample in eyes[index]]
        for these, those in pairwise(filter(None, shots)):
            for column, estimate in these:
                pairs[column] += [(estimate, other) for name, other in those if name == column]
    return pairs


def _repeated_eyes(run: TrainingRun) -> Iterator[list[Sample]]:
    """Yield the photographs of each eye that has several."""
    assert run.recipe
    patients = defaultdict(list)
    for sample in run.samples:
        patients[sample.set, run.recipe.patient(sample)].append(sample)
    for samples in (samples for samples in patients.values() if len(samples) > 1):
        sides = [case["eye"] if (case := run.case(sample))["status"] == "ok" else None for sample in samples]
        for side in ("left", "right"):
            if sides.count(side) > 1:
                yield [sample for sample, its in zip(samples, sides, strict=True) if its == side]


def _estimates(
    run: TrainingRun, sample: Sample, estimator: Estimator, copies: int, rng: np.random.Generator
) -> list[tuple[str, Estimate]]:
    """Return the estimates of a photograph and of its copies, with their columns, or none if it is declined."""
    case = run.case(sample)
    try:
        found = list(estimator(case).items())
    except Declined:
        return []
    for copy, pixel in (retaken(case, rng) for _ in range(copies)):
        with suppress(Declined):
            if (retake := run.case(copy))["status"] == "ok":
                found += [
                    (name, each.scaled(1 if "ratio" in name else pixel)) for name, each in estimator(retake).items()
                ]
    return found
