"""Makes pseudo-labels of vessels, arteries and veins: first from colour, then from the network's answers too."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from odcore.networks.network import Network
from odcore.training.augmentation.canvas import ramp
from odcore.training.vessels.views import VesselSample
from odcore.vessels.checks import sharpness
from odcore.vessels.network import artery_score_at, predict_vessels, split_touching
from odcore.vessels.segments import WIDEST, Segments, find_segments
from odcore.vessels.tree import build_tree

_FEWEST_POINTS = 1500
"""A field with less centreline than this is too poor to train on."""
_SHARP = 0.74
"""The least `sharpness` at which the network labels a field. Blur widens its masks, and it must not learn that."""
_SUREST = {(0, 2.2): 0.55, (2.2, 4): 0.8, (4, np.inf): 0.93}
"""For each range of widths, the share of its length that is labelled. Fine vessels are the hardest to tell."""


def pseudo_label_vessels(
    sample: VesselSample, of_kinds: Network | None, of_masks: Network | None
) -> VesselSample | None:
    """Return `sample` with its missing kinds and mask filled in, each by its own network, or None if they cannot be."""
    if sample.kinds is not None:
        return sample
    answers = {network: _predict_twice(network, sample.pixels) for network in {of_kinds, of_masks} if network}
    share, artery_score = answers[of_masks][0] if of_masks else None, answers[of_kinds][1] if of_kinds else None
    if sample.vessels is not None:
        vessels = sample.vessels
    elif share is not None and sample.disc and sharpness(sample.pixels, share, sample.disc) > _SHARP:
        vessels = cv2.convertScaleAbs(ramp(share - 0.1, 0.8), alpha=255)
    else:
        return None
    share = vessels / np.float32(255)
    segments = find_segments(share if artery_score is None else split_touching(share, artery_score), WIDEST)
    if len(segments.segment) < _FEWEST_POINTS or sample.disc is None:
        return None if sample.vessels is None else sample

    # The disc's brightness washes out every vessel's colour.
    off_disc = segments.mean(sample.disc.radii_to(segments.points)) > 1.2
    evidence = np.tanh(_paleness(segments, sample.pixels, off_disc))
    if artery_score is not None:
        # Left alone, the network would settle on calling all fine vessels one kind.
        scores = segments.mean(artery_score_at(artery_score, *segments.points.T))
        fine = np.clip(4 - segments.median_widths, 0, 1)
        evidence = 0.5 * evidence + 0.7 * (scores - fine * _among_like(segments, scores, off_disc, 200, 0.3))
    tree = build_tree(segments, sample.disc)
    agreed = tree.classify((evidence * off_disc)[segments.segment])
    arteries, veins = tree.paint(_surest(segments, agreed * off_disc), vessels.shape)
    kinds = (arteries > 0).astype(np.int8) - (veins > 0)
    return replace(sample, vessels=vessels, kinds=kinds, model_labelled=sample.vessels is None)


def _predict_twice(network: Network, pixels: np.ndarray) -> list[np.ndarray]:
    """Average the answers for the picture and its mirror image, which cancels some errors."""
    looks = [predict_vessels(network, pixels, mirrored) for mirrored in (False, True)]
    return [np.mean(pair, axis=0) for pair in zip(*looks, strict=True)]


def _paleness(segments: Segments, pixels: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Return how much more each segment looks like an artery than its neighbours, in standard deviations.

    Blood that carries oxygen absorbs less red light, and an artery has a brighter streak along its middle.
    """
    widths = segments.median_widths
    across, weights = widths[segments.segment, None], _weights(segments, usable)
    red, green = (np.log(pixels[..., channel] + np.float32(6)) for channel in (0, 1))
    beside, core, shoulders = (across / 2 + 2.5) * (-1, 1), across * (-0.2, 0, 0.2), across * (-0.3, 0.3)

    def brighter(plane: np.ndarray, here: np.ndarray, there: np.ndarray) -> np.ndarray:
        return segments.median(segments.across(plane, here).mean(1) - segments.across(plane, there).mean(1))

    def standing_out(values: np.ndarray) -> np.ndarray:
        excess, wider = (v - _among_like(segments, v, usable, 45, 0.5) for v in (values, np.log(widths)))
        # A wide vessel is darker whatever its kind, but is also likelier a vein, so some of that trend is left in.
        excess -= 0.6 * wider * (weights @ (wider * excess)) / (weights @ wider**2)
        return excess / (np.sqrt(np.average(excess**2, weights=weights)) + 1e-3)

    absorbed = np.log(brighter(red, beside, core).clip(0) + 0.02)
    streak = brighter(green, 0 * across, shoulders) / (brighter(green, beside, core).clip(0) + 0.03)
    return 0.3 * standing_out(streak) - standing_out(absorbed)


def _weights(segments: Segments, usable: np.ndarray) -> np.ndarray:
    return np.minimum(segments.counts, 30) * segments.median_widths * usable + 1e-6


def _among_like(segments: Segments, values: np.ndarray, usable: np.ndarray, reach: float, ratio: float) -> np.ndarray:
    """Average `values`, for each segment, over those within about `reach` pixels and `ratio` in log width."""
    middles = segments.points[segments.ends.sum(1) // 2]
    places = np.column_stack([middles / reach, np.log(segments.median_widths) / ratio])
    likeness = np.exp(-0.5 * cdist(places, places, "sqeuclidean")) * _weights(segments, usable)
    return likeness @ values / likeness.sum(1)


def _surest(segments: Segments, agreed: np.ndarray) -> np.ndarray:
    kinds = np.zeros(len(agreed), int)
    for (narrowest, widest), share in _SUREST.items():
        like = (segments.median_widths >= narrowest) & (segments.median_widths < widest) & (agreed != 0)
        if like.any():
            sure = like & (np.abs(agreed) >= np.quantile(np.abs(agreed).repeat(segments.counts * like), 1 - share))
            kinds[sure] = np.sign(agreed[sure])
    return kinds
