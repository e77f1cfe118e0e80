"""Places the fovea, and computes the predictors of whether that place is right."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from odcore.geometry.field import Point
from odcore.localize.calibration import logit
from odcore.localize.candidates import Candidate
from odcore.localize.features import FieldFeatures
from odcore.localize.networks import Peak, refine_fovea
from odcore.networks.network import Network

DISC_TO_FOVEA = 5.2
"""The usual distance from the disc to the fovea, in disc radii."""
INVERTED_SLOPE = -2
"""In degrees. A fovea further above the disc means a picture that may be upside down, and so shows the other eye."""

_SURE_FOVEA = 0.93
"""A less sure fovea that lies above the disc is mostly a shadow."""


def fovea_slope(row: Mapping[str, Any]) -> float:
    """Return by how many degrees a row's fovea lies below its disc, or 0 unless the fovea is sure."""
    if row.get("fovea_x") is None or row["fovea_confidence"] < _SURE_FOVEA:
        return 0
    return math.degrees(math.atan2(row["fovea_y"] - row["disc_y"], abs(row["fovea_x"] - row["disc_x"])))


def place_fovea(
    refiner: Network, features: FieldFeatures, peak: Peak, disc: Point, radius: float, confidence: float
) -> Candidate:
    """Refine the finder's `peak`, given the disc's centre, radius and confidence.

    The model's part `fovea` is the `Calibration` of the predictors.
    """
    one, other, sharpness = refine_fovea(refiner, features.pixels, features.mask, peak.centre, radius)
    x, y = np.mean([one, other], axis=0).tolist()
    from_disc = math.dist((x, y), disc) / radius + 0.1
    predictors = {
        "finder": logit(peak.probability),
        "refiner": math.log(sharpness),
        "mirror": math.log(math.dist(one, other) / radius + 0.02),
        "moved": math.dist((x, y), peak.centre) / radius,
        "disc": logit(confidence),
        "distance": confidence * abs(math.log(from_disc / DISC_TO_FOVEA)),
        "slope": confidence * abs(y - disc[1]) / radius / from_disc,
        "detail": math.log(features.fine_texture + 1e-3),
    }
    return Candidate((x, y), predictors)
