"""Trains the network of the `vessels` measure."""

from collections.abc import Sequence
from functools import partial, reduce

import cv2
import numpy as np

from odcore.disc.estimate import Estimate
from odcore.labels.metrics import dice
from odcore.networks.network import Network
from odcore.stage import Case
from odcore.training.errors import train_error
from odcore.training.run import Round, TrainingRun
from odcore.training.sample import Sample
from odcore.training.vessels.pseudo_labels import pseudo_label_vessels
from odcore.training.vessels.views import VesselSample, vessel_batch
from odcore.training.vessels.widths import normalise_widths
from odcore.vessels.checks import check_photograph
from odcore.vessels.errors import TERMS
from odcore.vessels.network import ARTERY, VEIN, predict_vessels
from odcore.vessels.stage import ERROR, VESSELS
from odcore.vessels.tracing import Tracing
from odcore.vessels.view import NETWORK, VIEW_SIZE, Disc, normalise_contrast, sharp_field, view_frame, window

_MOST_MASKED, _MOST_HELD_OUT = 1000, 100
"""Limits on the number of samples, each of which takes 3 MB of memory."""
_VIEWS_TO_QUANTIZE = 10


def train_vessels(run: TrainingRun) -> None:
    """Train the vessel network on masks. Before each round, the network so far fills in those that are missing."""
    if not any(map(_has_masks, run.samples)) or not run.can_train("vessel network is"):
        return
    from odcore.training.quantization import quantize

    training, validation = run.split(_has_masks)
    if not any(map(_has_masks, training)):
        if not run.force:
            run.notes.append("Too few masks are drawn to train the vessel network and check it; --force uses them all.")
            return
        training, validation = list(run.samples), []
    masked = [sample for sample in training if _has_masks(sample)][:_MOST_MASKED]
    rounds = run.rounds(NETWORK, run.steps or min(20 * len(masked), 2000), 3e-4)
    unmasked = [sample for sample in training if not _has_masks(sample)][: max(each.unmasked for each in rounds)]
    samples = [prepare_sample(run, sample) for sample in (*masked, *unmasked)]
    networks = [run.network(NETWORK)]
    for round_ in rounds:
        networks.append(_train_round(samples[: len(masked) + round_.unmasked], networks, round_, run))

    start, *_, network = networks
    assert network
    typical = samples[:: max(len(samples) // _VIEWS_TO_QUANTIZE, 1)]
    network = quantize(network, (normalise_contrast(sample.pixels) for sample in typical))
    validation = [sample for sample in validation if _has_masks(sample)][:_MOST_HELD_OUT]
    held = [prepare_sample(run, sample) for sample in validation]
    scores = _dice(network, held)
    if start and held and not run.accepts("vessel network", scores, _dice(start, held)):
        return
    run.add(**{NETWORK: network})
    run.record(NETWORK, [*masked, *unmasked], validation, {"dice": np.mean(scores)} if scores else {})
    run.remember([*masked, *unmasked, *validation])
    train_calibre_error(run)


def _train_round(
    samples: Sequence[VesselSample], networks: Sequence[Network | None], round_: Round, run: TrainingRun
) -> Network:
    """Train one more round. `networks` holds the one that training started from, and then each round's."""
    from odcore.training.loop import finished_network, train_network
    from odcore.training.vessels.network import VesselNetwork

    if finished := finished_network(VesselNetwork, round_, run):  # It saves labelling the samples.
        return finished
    network, of_masks = networks[-1], networks[round_.masks_from or -1]
    labelled = [done for sample in samples if (done := pseudo_label_vessels(sample, network, of_masks))]
    return train_network(VesselNetwork, network, partial(vessel_batch, labelled, round_), round_, run)


def train_calibre_error(run: TrainingRun) -> None:
    """Fit the errors of the calibres and of their ratio to the run's vessel network."""
    terms = dict.fromkeys(("artery_calibre", "vein_calibre", "av_ratio"), TERMS)
    train_error(run, ERROR, _estimates, terms)


def _estimates(case: Case) -> dict[str, Estimate]:
    check_photograph(case)  # Before the network, which is the costly part.
    return Tracing.of(case).measure()[1]


def _dice(network: Network, samples: Sequence[VesselSample]) -> list[float]:
    """Return the Dice of each sample's vessels and, where they are drawn, of its arteries and of its veins."""
    scores = []
    for sample in samples:
        assert sample.vessels is not None
        share, artery_score = predict_vessels(network, sample.pixels)
        scores.append(dice(share > 0.5, sample.vessels > 127))
        if sample.kinds is not None:
            kinds = np.sign(cv2.resize(artery_score, share.shape[::-1])) * (share > 0.5)
            scores += [dice(kinds == kind, sample.kinds == kind) for kind in (ARTERY, VEIN)]
    return scores


def prepare_sample(run: TrainingRun, sample: Sample) -> VesselSample:
    """Cut a photograph's field and its masks at the size at which the network sees them."""
    frame = view_frame(case := run.case(sample))
    pixels, disc = sharp_field(case, frame), Disc.of(case, frame)
    if not _has_masks(sample):
        return VesselSample(pixels, disc)
    masks = {kind: sample.cut_mask(kind, window(frame), VIEW_SIZE) for kind in sample.masks.keys() & VESSELS.masks}
    has_kinds = masks.keys() >= {"arteries", "veins"}
    kinds = (masks["arteries"] > 64).astype(np.int8) - (masks["veins"] > 64) if has_kinds else None
    return VesselSample(pixels, disc, normalise_widths(reduce(np.maximum, masks.values()), pixels), kinds)


def _has_masks(sample: Sample) -> bool:
    """Arteries without veins do not count, as the network would learn that veins are background."""
    return "vessels" in sample.masks or sample.masks.keys() >= {"arteries", "veins"}
