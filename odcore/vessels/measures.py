"""Measures the vessels from the network's maps, and gives the reasons for values that are missing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from odcore.errors import Declined
from odcore.vessels import reasons
from odcore.vessels.calibre import Calibre, Rings
from odcore.vessels.density import Zone
from odcore.vessels.network import ARTERY, VEIN, artery_score_at, split_touching
from odcore.vessels.reasons import VesselReason
from odcore.vessels.segments import find_segments, interpolate
from odcore.vessels.tree import Tree, build_tree
from odcore.vessels.view import CALIBRE_ZONE, OUTER_ZONE, TYPICAL_VIEW_RADIUS, Disc

VESSEL_KINDS = {"artery": ARTERY, "vein": VEIN}

_WIDEST_IN_RADII = 0.4
_CLEAR_SCORE = 0.12
_FEW = {ARTERY: VesselReason.FEW_ARTERIES, VEIN: VesselReason.FEW_VEINS}
_LOST = {ARTERY: VesselReason.LOST_ARTERY, VEIN: VesselReason.LOST_VEIN}
_SHORT = {ARTERY: VesselReason.SHORT_ARTERIES, VEIN: VesselReason.SHORT_VEINS}


@dataclass(frozen=True)
class VesselMaps:
    """What is known of each pixel of one view, and the vessel tree that follows from it."""

    coverage: np.ndarray
    """How much of each pixel is vessel, from 0 to 1."""
    artery_score: np.ndarray
    """From -1 on veins to 1 on arteries, at any resolution."""
    inside: np.ndarray
    """255 where the retina is in view."""
    disc: Disc | None

    @cached_property
    def tree(self) -> Tree:
        """The segments of the skeleton, joined into vessels."""
        radius = self.disc.radius if self.disc else TYPICAL_VIEW_RADIUS
        segments = find_segments(split_touching(self.coverage, self.artery_score), _WIDEST_IN_RADII * radius)
        return build_tree(segments, self.disc)

    @cached_property
    def kinds(self) -> np.ndarray:
        """`ARTERY` or `VEIN` for each segment, or 0 for one that cannot be told."""
        x, y = self.tree.segments.points.T
        agreed = self.tree.classify(artery_score_at(self.artery_score, x, y, len(self.coverage)))
        return np.where(np.abs(agreed) > _CLEAR_SCORE, np.sign(agreed), 0).astype(int)

    @cached_property
    def rings(self) -> Rings:
        """The calibre zone, unrolled."""
        assert self.disc
        return Rings.around(self.disc, self.coverage, self.artery_score, self.inside)

    @cached_property
    def calibres(self) -> dict[str, Calibre]:
        """The arteries' and the veins' calibre by column, before any check."""
        return {f"{name}_calibre": self.rings.calibre(kind) for name, kind in VESSEL_KINDS.items()}

    def measure(self) -> tuple[dict[str, float], list[str]]:
        """Return the values by column, with calibres in pixels of the view, and notes on those that are left out."""
        assert self.disc
        values: dict[str, float] = {}
        notes: list[str] = []
        for measure in (self._calibres, self._outer_zone):
            try:
                values |= measure(self.disc, notes)
            except Declined as declined:
                notes.append(str(declined))
        return values, notes

    def _calibres(self, disc: Disc, notes: list[str]) -> dict[str, float]:
        rings, values = self.rings, {}
        if _is_hidden(rings.in_view.mean(), rings.arcades_in_view, reasons.LEAST_OF_CALIBRE_ZONE):
            raise Declined(VesselReason.CALIBRE_ZONE_HIDDEN)
        arteries, veins = (rings.coverage[kind * rings.artery_score > _CLEAR_SCORE].sum() for kind in (ARTERY, VEIN))
        told = arteries + veins
        if told < reasons.LEAST_TOLD * rings.coverage.sum() or max(arteries, veins) > reasons.MOST_OF_A_KIND * told:
            raise Declined(VesselReason.KINDS_UNCLEAR)
        for name, kind in VESSEL_KINDS.items():
            width, count, _ = self.calibres[f"{name}_calibre"]
            if count < reasons.FEWEST_VESSELS:
                notes.append(_FEW[kind].text)
            elif self._widest_lost(disc, kind) > reasons.MAIN_VESSEL * width:
                notes.append(_LOST[kind].text)
            else:
                values[f"{name}_calibre"] = width * disc.radius
        if len(values) == 2:
            values["av_ratio"] = values["artery_calibre"] / values["vein_calibre"]
        return values

    def _widest_lost(self, disc: Disc, kind: int) -> float:
        """Return the greatest width, in disc radii, of a vessel that runs out of view before the calibre zone.

        One that is lost nearer the disc counts as wider, since it takes more branches with it.
        """
        segments = self.tree.segments
        radii = disc.radii_to(segments.points)
        near = (radii > 1) & (radii < CALIBRE_ZONE[0]) & (self.kinds == kind)[segments.segment]
        centre = np.array([disc.x, disc.y])
        further = centre + 1.1 * (segments.points[near] - centre)  # A skeleton stops short of the edge.
        lost = interpolate(self.inside, *further.T) == 0
        widths = segments.median_widths[segments.segment[near]] * CALIBRE_ZONE[0] / radii[near]
        return float(widths[lost].max(initial=0)) / disc.radius

    def _outer_zone(self, disc: Disc, notes: list[str]) -> dict[str, float]:
        zone = Zone.around(disc, self.coverage, self.inside)
        is_crop = zone.least_in_view(reasons.BANDS_REACH) < reasons.LEAST_OF_A_BAND
        if is_crop or _is_hidden(zone.in_view, zone.arcades_in_view, reasons.LEAST_OF_OUTER_ZONE):
            raise Declined(VesselReason.OUTER_ZONE_HIDDEN)
        lines = self.tree.centrelines(self.kinds, disc)
        within = lines.within(OUTER_ZONE)
        ratio, length = lines.tortuosity(within)
        if length < 2 * reasons.SHORTEST:
            raise Declined(VesselReason.FEW_VESSELS)
        if zone.certainty < reasons.LEAST_CERTAINTY:
            raise Declined(VesselReason.FAINT)
        values = {"tortuosity": ratio, "vessel_density": zone.density, "fractal_dimension": zone.dimension(lines)}
        for name, kind in VESSEL_KINDS.items():
            ratio, length = lines.tortuosity(within & (lines.kinds == kind))
            if length < reasons.SHORTEST:
                notes.append(_SHORT[kind].text)
            else:
                values[f"{name}_tortuosity"] = ratio
        return values


def _is_hidden(whole: float, arcades: np.ndarray, least: float) -> bool:
    """Tell from the shares in view of a zone, and of its quarters above and below the disc, if too little is."""
    return bool(whole < least or min(arcades) < reasons.LEAST_OF_AN_ARCADE * whole)
