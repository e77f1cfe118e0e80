"""The reasons for which a value of the `vessels` measure is empty, with their thresholds."""

from odcore.disc.reasons import DiscReason
from odcore.quality.detail import USABLE
from odcore.stage import Reason

SMALLEST_DISC = 60
"""The least diameter of the disc, in pixels. An artery is then about 3 px wide."""
LEAST_SHARPNESS = 0.54
"""A clear photograph has a `sharpness` of about 0.8, and one blurred by half an artery's width about 0.4."""
LEAST_OF_CALIBRE_ZONE, LEAST_OF_OUTER_ZONE = 0.55, 0.5
LEAST_OF_AN_ARCADE = 0.65
"""As a share of how much of the whole zone is in view. The values allow for a lost nasal side, not a lost arcade."""
LEAST_OF_A_BAND, BANDS_REACH = 0.3, 4.5
"""A crop loses the outer bands on every side, which the values do not allow for. The reach is in disc radii."""
MAIN_VESSEL = 0.68
"""The least width of a main vessel, as a share of the calibre. The values allow for the loss of finer vessels only."""
FEWEST_VESSELS = 4
LEAST_TOLD, MOST_OF_A_KIND = 0.75, 0.82
"""Shares of the calibre zone's vessel area. Veins usually have 0.6."""
LEAST_CERTAINTY = 0.52
"""A threshold of `Zone.certainty`. A clear photograph has about 0.68."""
MOST_ERROR = 0.4
"""The largest accepted error, as a share of the value: about four times the standard deviation between eyes."""
SHORTEST = 3
"""The least length of vessel that a tortuosity rests on, in disc radii."""

_CALIBRES, _OUTER = ".*_calibre.*|av_.*", ".*tortuosity|vessel_density|fractal_dimension"
_ARCADES = f"or the quarter above or below the disc has under {LEAST_OF_AN_ARCADE} of the whole zone's share"
_FEW = f"A ring of the calibre zone crosses under {FEWEST_VESSELS} of them, on average."
_UNSURE = f"Its error would be over {MOST_ERROR:.0%} of it."
_LOST = (
    f"One over {MAIN_VESSEL:.0%} as wide as the calibre leaves the view short of the calibre zone, or a finer one does "
    "so nearer the disc."
)
_SHORT = f"Under {SHORTEST} disc radii of their length lie in the outer zone."


class VesselReason(Reason):
    """Why a value of the `vessels` measure is empty."""

    NOT_OK = DiscReason.NOT_OK.value
    WIDE = "a wide field shows its vessels too small", "`view` is `wide`."
    TOO_SMALL = "the picture is too small", f"The disc is under {SMALLEST_DISC} pixels across."
    LOW_QUALITY = "the quality is too low", f"`quality` is under {USABLE}, and `flaw` says why."
    NOT_COLOUR = DiscReason.NOT_COLOUR.text, DiscReason.NOT_COLOUR.rule
    RECOLOURED = DiscReason.RECOLOURED.text, DiscReason.RECOLOURED.rule
    BLURRED = (
        "the vessels round the disc are too blurred",
        f"Their fine detail has under {LEAST_SHARPNESS} of the contrast of their coarse detail, at the usual scale.",
    )
    CALIBRE_ZONE_HIDDEN = (
        "too little of the calibre zone is in view",
        f"Under {LEAST_OF_CALIBRE_ZONE:.0%} of it is in view, {_ARCADES}.",
        _CALIBRES,
    )
    KINDS_UNCLEAR = (
        "the widest arteries and veins cannot be told apart",
        f"Under {LEAST_TOLD:.0%} of the calibre zone's vessel area has a clear kind, or one kind has over "
        f"{MOST_OF_A_KIND:.0%} of that.",
        _CALIBRES,
    )
    FEW_ARTERIES = "too few vessels for artery_calibre", _FEW, "artery_calibre.*|av_.*"
    FEW_VEINS = "too few vessels for vein_calibre", _FEW, "vein_calibre.*|av_.*"
    LOST_ARTERY = "a main artery is out of view", _LOST, "artery_calibre.*|av_.*"
    LOST_VEIN = "a main vein is out of view", _LOST, "vein_calibre.*|av_.*"
    OUTER_ZONE_HIDDEN = (
        "too little of the outer zone is in view",
        f"Under {LEAST_OF_OUTER_ZONE:.0%} of it is in view, or under {LEAST_OF_A_BAND:.0%} of a band within "
        f"{BANDS_REACH} radii, {_ARCADES}.",
        _OUTER,
    )
    FEW_VESSELS = (
        "too few vessels were found",
        f"Under {2 * SHORTEST} disc radii of vessel lie in the outer zone.",
        _OUTER,
    )
    FAINT = (
        "the vessels are too faint to trace",
        f"The network's certainty of what it marks in the outer zone is under {LEAST_CERTAINTY}.",
        _OUTER,
    )
    SHORT_ARTERIES = "too few vessels for artery_tortuosity", _SHORT, "artery_tortuosity"
    SHORT_VEINS = "too few vessels for vein_tortuosity", _SHORT, "vein_tortuosity"
    UNSURE_ARTERIES = "artery_calibre is too uncertain", _UNSURE, "artery_calibre.*|av_.*"
    UNSURE_VEINS = "vein_calibre is too uncertain", _UNSURE, "vein_calibre.*|av_.*"
    UNSURE_RATIO = "av_ratio is too uncertain", _UNSURE, "av_.*"
