"""Resamples whole vessels as centrelines, and measures their tortuosity. Every length is in disc radii."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, median_filter

from odcore.vessels.view import Disc

POINTS_PER_RADIUS = 32
"""How many points a centreline has along one disc radius."""
_FULL_WEIGHT_WIDTH = 0.12
"""In a tortuosity a wider vessel has no more weight than this, since it is often two vessels side by side."""
_TIGHTEST_TURN = 3.5
"""A stretch whose chord is under this many widths was traced out along one vessel and back along the next."""


@dataclass(frozen=True)
class Centrelines:
    """Evenly spaced points along vessels, one vessel after another, in radii from the disc's centre."""

    points: np.ndarray
    """An n x 2 array of (x, y). The other arrays have a value for each point."""
    widths: np.ndarray
    kinds: np.ndarray
    """`ARTERY`, `VEIN` or 0."""
    vessel: np.ndarray
    """The number of the vessel that the point is on."""

    @classmethod
    def from_points(
        cls, points: np.ndarray, widths: np.ndarray, kinds: np.ndarray, vessel: np.ndarray, disc: Disc
    ) -> "Centrelines":
        """Resample uneven points and widths, in pixels of the view. `vessel` numbers the vessel of each point."""
        points = (points - np.array([disc.x, disc.y])) / disc.radius
        if not len(points):
            return cls(points, widths, kinds, vessel)
        # All vessels are laid end to end and resampled at once. Points that fall between two vessels are dropped.
        same = np.diff(vessel) == 0
        along = np.append(0, np.where(same, np.hypot(*np.diff(points, axis=0).T), 1 / POINTS_PER_RADIUS).cumsum())
        even = np.arange(0, along[-1], 1 / POINTS_PER_RADIUS)
        before = np.searchsorted(along, even, "right") - 1
        even, before = even[same[before]], before[same[before]]
        return cls(
            np.column_stack([np.interp(even, along, axis) for axis in points.T]),
            # Branches and crossings widen a profile for a short way.
            median_filter(np.interp(even, along, widths / disc.radius), POINTS_PER_RADIUS // 2 + 1),
            kinds[before],
            vessel[before],
        )

    @cached_property
    def distances(self) -> np.ndarray:
        """Each point's distance from the disc's centre."""
        return np.hypot(*self.points.T)

    def within(self, zone: tuple[float, float]) -> np.ndarray:
        """Tell which points lie between two distances from the disc's centre."""
        return (self.distances >= zone[0]) & (self.distances <= zone[1])

    @cached_property
    def arc_over_chord(self) -> np.ndarray:
        """The arc-to-chord ratio of the stretch, one radius long, round each point. It is NaN near ends and hairpins.

        A whole vessel's arc over chord would count the arcades' sweep, and change with where the vessel is cut.
        """
        ratios, half, margin = np.full(len(self.points), np.nan), POINTS_PER_RADIUS // 2, 3
        middle = np.arange(half + margin, len(ratios) - half - margin)
        middle = middle[self.vessel[middle - half - margin] == self.vessel[middle + half + margin]]
        smooth = gaussian_filter1d(self.points, 1, axis=0, radius=margin)
        along = np.append(0, np.hypot(*np.diff(smooth, axis=0).T).cumsum())
        chords = np.hypot(*(smooth[middle + half] - smooth[middle - half]).T)
        ratios[middle] = (along[middle + half] - along[middle - half]) / chords
        hairpins = np.zeros(len(ratios), bool)
        hairpins[middle] = chords < _TIGHTEST_TURN * self.widths[middle].clip(max=_FULL_WEIGHT_WIDTH)
        return np.where(maximum_filter1d(hairpins, POINTS_PER_RADIUS + 1), np.nan, ratios)

    def tortuosity(self, chosen: np.ndarray) -> tuple[float, float]:
        """Return the typical arc over chord at the `chosen` points, and their length in radii.

        Wide vessels count for more, since fine ones come and go with the focus. Averaging the root of the excess, which
        goes with the angle turned, keeps one loop from outweighing the rest.
        """
        chosen = chosen & np.isfinite(self.arc_over_chord)
        if not chosen.any():
            return np.nan, 0
        weights = self.widths[chosen].clip(max=_FULL_WEIGHT_WIDTH) ** 2
        turning = np.average(np.sqrt(np.abs(self.arc_over_chord[chosen] - 1)), weights=weights)
        return 1 + float(turning) ** 2, int(chosen.sum()) / POINTS_PER_RADIUS
