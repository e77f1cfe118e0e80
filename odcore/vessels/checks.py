"""Declines a photograph whose vessels cannot be measured, and finds which of its retina is in view."""

import cv2
import numpy as np

from odcore.disc.checks import check_colour
from odcore.errors import Declined
from odcore.geometry.field import field_mask
from odcore.quality.detail import USABLE
from odcore.stage import Case
from odcore.vessels.calibre import ring_points
from odcore.vessels.measures import VesselMaps
from odcore.vessels.reasons import LEAST_SHARPNESS, SMALLEST_DISC, VesselReason
from odcore.vessels.segments import interpolate
from odcore.vessels.view import TYPICAL_VIEW_RADIUS, Disc

_DARK, _BURNT = 12, 250
"""Retina counts as in view only where its level of green lies between these."""
_SHADOW = 0.3
"""Retina that is darker than this share of the field's mean level lies in a shadow."""


def check_photograph(case: Case) -> None:
    """Raise `Declined` unless the row is `ok`, and the photograph is in colour, large enough and usable."""
    if case["status"] != "ok":
        raise Declined(VesselReason.NOT_OK)
    if case["view"] == "wide":
        raise Declined(VesselReason.WIDE)
    if case["disc_radius"] and 2 * case["disc_radius"] < SMALLEST_DISC:
        raise Declined(VesselReason.TOO_SMALL)
    if (case["quality"] or 0) < USABLE:
        raise Declined(VesselReason.LOW_QUALITY)
    check_colour(case.field)


def check_sharpness(pixels: np.ndarray, maps: VesselMaps) -> None:
    """Raise `Declined` for blur round the disc, which changes widths even where the whole field's `quality` passes."""
    assert maps.disc
    # An enlarged view gives a crisper mask, beside which the same pixels would pass for blurred.
    enlargement = maps.disc.radius / TYPICAL_VIEW_RADIUS
    if sharpness(pixels, maps.coverage, maps.disc) * enlargement ** (1 / 3) < LEAST_SHARPNESS:
        raise Declined(VesselReason.BLURRED)


def sharpness(pixels: np.ndarray, coverage: np.ndarray, disc: Disc) -> float:
    """Return how much of the coverage's fine detail the view shows round the disc, relative to its coarse detail.

    Noise does not raise it, since noise does not follow the vessels.
    """
    x, y = ring_points(disc, every=4)
    green, coverage = interpolate(cv2.extractChannel(pixels, 1), x, y), interpolate(coverage, x, y)
    clear_of_rim = cv2.erode((green > 0).view(np.uint8), np.ones((1, 41), np.uint8))
    planes = np.vstack([-np.log(green + np.float32(6)), coverage])

    def contrast(sigma: float) -> float:
        finer, coarser = (cv2.GaussianBlur(planes, (0, 1), width) for width in (sigma, 2 * sigma))
        seen, mapped = (finer - coarser).reshape(2, *green.shape) * clear_of_rim
        return float(np.vdot(seen, mapped) / (np.vdot(mapped, mapped) + 1e-9))

    return contrast(0.8) / max(contrast(3.2), 1e-3)


def in_view(pixels: np.ndarray) -> np.ndarray:
    """Return the field's mask, less deep shadows and burnt-out patches, which would pass for retina without vessels."""
    inside, green = field_mask(pixels), cv2.extractChannel(pixels, 1)
    level = cv2.blur(green, (25, 25))
    return cv2.bitwise_and(inside, cv2.inRange(level, max(_SHADOW * cv2.mean(green, inside)[0], _DARK), _BURNT))
