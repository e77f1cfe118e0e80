"""The central artery's and vein's equivalent widths, from where vessels cross rings round the disc.

It needs no skeleton, which breaks where an artery runs against a vein, as they often do near the disc.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from odcore.vessels.network import ARTERY, VEIN, artery_score_at
from odcore.vessels.segments import interpolate
from odcore.vessels.view import CALIBRE_ZONE, Disc, arcades

_BRANCHING = {ARTERY: 0.88, VEIN: 0.95}
_RADII = np.linspace(*CALIBRE_ZONE, 65, dtype=np.float32)
_ANGLES = np.linspace(0, 2 * np.pi, 1024, endpoint=False, dtype=np.float32)
_ARCADES = arcades(_ANGLES)
_MEASURED = slice(3, -2, 2)
_FAINTEST = 0.1
_THINNEST = 0.015
"""The least width that counts as a vessel, in disc radii."""
_SHALLOW = 0.25, 0.55
"""Cosines of the angle to the radius: of a vessel that only runs along a ring, and of one that crosses it."""
_LOSS_OUT_OF_VIEW = 1.1
"""With a share `h` of a ring out of view, the equivalent lacks about `1.1 * h ** 2` of the whole ring's.

What a frame cuts off is nearly always the nasal side. Its vessels are the finest, and few run straight out from it.
"""


class Calibre(NamedTuple):
    """The equivalent width of one kind of vessel, in disc radii."""

    width: float
    vessels: float
    """How many vessels it rests on, on average over the rings."""
    spread: float
    """The standard deviation between the rings, as a share of the width."""


@dataclass(frozen=True)
class Rings:
    """The calibre zone in polar coordinates, with a row for each ring and a column for each angle."""

    coverage: np.ndarray
    artery_score: np.ndarray
    in_view: np.ndarray
    """The share of each ring that is in view."""
    arcades_in_view: np.ndarray

    @classmethod
    def around(cls, disc: Disc, coverage: np.ndarray, artery_score: np.ndarray, inside: np.ndarray) -> "Rings":
        """Unroll a view's maps round the disc. `inside` is 255 where the retina is in view."""
        x, y = ring_points(disc)
        seen = interpolate(inside, x, y) / np.float32(255)
        return cls(
            interpolate(coverage, x, y) * seen,
            artery_score_at(artery_score, x, y, len(coverage)),
            seen.mean(1),
            _ARCADES @ seen.mean(0),
        )

    @cached_property
    def doubt(self) -> float:
        """How unsure the network is of the vessels' kinds, from 0 to 1."""
        return 1 - float(np.vdot(self.coverage, np.abs(self.artery_score)) / (self.coverage.sum() + 1e-9))

    def calibre(self, kind: int) -> Calibre:
        """Return the equivalent width of `ARTERY` or `VEIN`.

        A vessel too fine to be seen adds next to nothing, so one that is missing counts as having no width.
        """
        (widths, probabilities), hidden = self.crossings(kind), (1 - self.in_view[_MEASURED]).clip(max=0.6)
        # The equivalent adds squares, so this counts a doubtful vessel by its probability.
        six_widest = np.sort(widths * np.sqrt(probabilities))[:, -6:]
        equivalents = np.sort(knudtson(six_widest, kind) / (1 - _LOSS_OUT_OF_VIEW * hidden**2))
        sixth = len(equivalents) // 6  # Forks and crossings spoil a few rings.
        width = float(equivalents[sixth:-sixth].mean())
        vessels = ((widths > _THINNEST) & (probabilities > 0.5)).sum(1).clip(max=6)
        return Calibre(width, float(vessels.mean()), float(equivalents.std()) / (width + 1e-9))

    def crossings(self, kind: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the vessels' widths in disc radii, and their probabilities of being of `kind`, in a row for each ring.

        A width is the length of ring that a vessel covers, times the cosine of its angle to the radius.
        """
        probability = (1 + kind * self.artery_score) / 2
        cover = self.coverage * probability
        smooth = cv2.GaussianBlur(np.pad(cover, ((0, 0), (6, 6)), "wrap"), (0, 0), 1.5)[:, 6:-6]
        outward = np.gradient(smooth, _RADII[1] - _RADII[0], axis=0)[_MEASURED]
        smooth, step = smooth[_MEASURED], _RADII[_MEASURED, None] * _ANGLES[1]
        covered = (cover * (self.coverage > _FAINTEST))[_MEASURED] * step
        before, after = np.roll(smooth, 1, 1), np.roll(smooth, -1, 1)

        # Vessels are numbered from one dip to the next. The last of a ring runs on into its first.
        number = ((smooth <= before) & (smooth < after) & (smooth < 0.75)).cumsum(1)
        number[number == number[:, -1:]] = 0
        slots = max(number.max() + 1, 6)
        number += slots * np.arange(len(number))[:, None]
        terms = covered, covered * probability[_MEASURED], ((after - before) / (2 * step)) ** 2, outward**2
        length, sure_length, round_ring, along_radius = (
            np.bincount(number.ravel(), term.ravel(), slots * len(number)).reshape(-1, slots) + 1e-12 for term in terms
        )
        probabilities, cosine = sure_length / length, np.sqrt(round_ring / (round_ring + along_radius))
        return length / probabilities * cosine * np.interp(cosine, _SHALLOW, (0, 1)), probabilities


def ring_points(disc: Disc, every: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Return the x and the y of the calibre zone's points in the view, with a row for each ring."""
    radii = disc.radius * _RADII[::every, None]
    return disc.x + radii * np.cos(_ANGLES), disc.y + radii * np.sin(_ANGLES)


def knudtson(widths: np.ndarray, kind: int) -> np.ndarray:
    """Join each row's widest vessel with its narrowest, and so on, until one is left (Knudtson et al. 2003)."""
    while (count := widths.shape[1]) > 1:
        widths, half = np.sort(widths), count // 2
        trunks = _BRANCHING[kind] * np.hypot(widths[:, :half], widths[:, ::-1][:, :half])
        widths = np.hstack([trunks, widths[:, half : count - half]])
    return widths[:, 0]
