"""The view in which vessels are traced: the field at 768 px, or smaller where it is a crop or a narrow one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from odcore.geometry.field import (
    FIELD_SIZE,
    TYPICAL_RADIUS,
    Field,
    Frame,
    apply_mask,
    disc_radius,
    field_mask,
    halved,
    resample_square,
)
from odcore.networks.views import LOG_LEVELS
from odcore.stage import Case

NETWORK = "vessels"
VIEW_SIZE = 768
"""In a 45 degree field a pixel is then about 15 micrometres."""
ZOOM = VIEW_SIZE / FIELD_SIZE
TYPICAL_VIEW_RADIUS = TYPICAL_RADIUS * ZOOM
"""The radius of a typical disc, in pixels of the view."""
CALIBRE_ZONE, OUTER_ZONE = (2, 3), (1.5, 5)
"""Where vessels are measured, in radii from the disc's centre."""

_BLACK = 8
_LARGEST_DISC = 44
"""A radius in the field's pixels. The network knows vessels only at the widths that go with a disc up to this size."""


@dataclass(frozen=True)
class Disc:
    """The disc's centre and radius, in pixels of the view."""

    x: float
    y: float
    radius: float

    @classmethod
    def of(cls, row: Case | Mapping[str, Any], frame: Frame) -> "Disc | None":
        """Return the disc of a row, or None unless the row is `ok`."""
        if row["status"] != "ok":
            return None
        (x, y), radius = frame.disc(row)
        return cls((x + 0.5) * ZOOM - 0.5, (y + 0.5) * ZOOM - 0.5, radius * ZOOM)

    def radii_to(self, points: np.ndarray) -> np.ndarray:
        """Return how many radii from the disc's centre each (x, y) lies."""
        return np.hypot(points[..., 0] - self.x, points[..., 1] - self.y) / self.radius


def arcades(angles: np.ndarray) -> np.ndarray:
    """For n angles, return 2 x n weights that average the quarters above and below the disc, where most vessels run."""
    quarters = np.stack([-np.sin(angles), np.sin(angles)]) > np.sqrt(0.5)
    return (quarters / quarters.sum(1, keepdims=True)).astype(np.float32)


def window(frame: Frame) -> tuple[float, float, float]:
    """Return the view's left, top and scale in the photograph, as `Case.cut` and `Mask` take them."""
    return frame.left, frame.top, frame.scale / ZOOM


def view_frame(case: Case) -> Frame:
    """Return the frame of the view: the field's own, widened about its middle if the disc is large in it."""
    frame = case.field.frame
    scale = max(frame.scale, disc_radius(case, frame.scale) / _LARGEST_DISC if case["status"] == "ok" else 0)
    margin = (scale - frame.scale) * FIELD_SIZE / 2
    return replace(frame, left=frame.left - margin, top=frame.top - margin, scale=scale)


def sharp_field(case: Case, frame: Frame) -> np.ndarray:
    """Cut the view with this frame out of the original, which is sharper than the stored field."""
    pixels = case.cut(*window(frame), (VIEW_SIZE, VIEW_SIZE))
    return masked_view(pixels, case.field, frame.scale / case.field.frame.scale)


def masked_view(pixels: np.ndarray, field: Field, widening: float = 1) -> np.ndarray:
    """Black out all of a view that lies outside the field. The view is `widening` times as wide as the field."""
    red, green, _ = cv2.split(field.pixels)
    # A field's outline can take in some of the black surround, whose edge would pass for a vessel.
    lit = cv2.erode(cv2.threshold(cv2.max(red, green), _BLACK, 255, cv2.THRESH_BINARY)[1], None)
    if widening > 1:
        middle = ((FIELD_SIZE - 1) / 2,) * 2
        lit = cv2.inRange(resample_square(lit, middle, widening * FIELD_SIZE, FIELD_SIZE), 255, 255)
    return apply_mask(pixels, cv2.resize(lit, (VIEW_SIZE, VIEW_SIZE), interpolation=cv2.INTER_NEAREST_EXACT))


def normalise_contrast(pixels: np.ndarray) -> np.ndarray:
    """Prepare the network's input, 3 x height x width: log colour less its local mean, over green's local spread.

    Nothing depends on the whole picture, so a patch looks as it does in its field, and framing changes nothing.
    """
    inside = field_mask(pixels)
    size = inside.shape[::-1]
    whole_cells = (halved(inside, 3) == 255).astype(np.float32)

    def local_mean(cells: np.ndarray, sigma: float) -> np.ndarray:
        total, weight = (cv2.GaussianBlur(part, (0, 0), sigma) for part in (cells * whole_cells, whole_cells))
        return total / (weight + 1e-6)

    planes = np.empty((3, *inside.shape), np.float32)
    for plane, levels in zip(planes, cv2.split(pixels), strict=True):
        cv2.LUT(levels, LOG_LEVELS, plane)
        plane -= cv2.resize(local_mean(cv2.LUT(halved(levels, 3), LOG_LEVELS), 2), size)
    spread = local_mean(halved(np.abs(planes[1]), 3), 6)
    planes *= cv2.copyTo(cv2.resize(0.6 / (spread + 0.006), size), inside)
    return np.clip(planes, -8, 8, out=planes)
