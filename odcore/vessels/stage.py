"""The `vessels` measure: masks of vessels, arteries and veins, and their calibre, tortuosity and density."""

from odcore.errors import Declined
from odcore.stage import Case, Column, Stage, Values, note_of
from odcore.vessels.overlay import draw_zones
from odcore.vessels.reasons import VesselReason
from odcore.vessels.view import NETWORK

ERROR = "calibre_error"
"""The model's part that holds the weights of the errors."""


def _measure(case: Case) -> Values:
    # SciPy and scikit-image take longer to import than a photograph takes to locate.
    from odcore.vessels.errors import with_errors
    from odcore.vessels.tracing import Tracing

    tracing = Tracing.of(case)
    try:
        values, estimates, notes = tracing.measure()
    except Declined as declined:
        return tracing.masks() | {"note": str(declined)}
    values = with_errors(values, estimates, case.model.fits[ERROR], notes)
    rounded = {name: round(value, 2 if "calibre" in name else 5) for name, value in values.items()}
    return tracing.masks() | rounded | {"note": note_of(notes)}


VESSELS = Stage(
    "vessels",
    _measure,
    needs=("localize", "quality", "framing"),
    parts=(NETWORK, ERROR),
    version=9,
    reasons=tuple(VesselReason),
    masks=("vessels", "arteries", "veins"),
    draw=draw_zones,
    columns=(
        Column(
            "artery_calibre",
            float,
            "The central retinal artery equivalent (CRAE), in pixels: Knudtson's summary of the six widest arteries, "
            "2 to 3 disc radii from the disc's centre.",
        ),
        Column("vein_calibre", float, "The central retinal vein equivalent (CRVE), in pixels: the same for veins."),
        Column("av_ratio", float, "`artery_calibre` over `vein_calibre`."),
        Column(
            "tortuosity",
            float,
            "The typical arc over chord of stretches of vessel one disc radius long, 1.5 to 5 radii from the disc's "
            "centre. A straight vessel has 1.",
        ),
        Column("artery_tortuosity", float, "`tortuosity` of the arteries alone."),
        Column("vein_tortuosity", float, "`tortuosity` of the veins alone."),
        Column(
            "vessel_density",
            float,
            "The share of the retina that vessels cover, 1.5 to 5 radii from the disc's centre.",
        ),
        Column(
            "fractal_dimension",
            float,
            "How fully the vessels' centrelines fill the same zone, from 1 for a line to 2 (Minkowski's dimension).",
        ),
        Column(
            "artery_calibre_error",
            float,
            "In 95% of photographs, `artery_calibre` lies within this of what photographs of the same eye give on "
            "average, in pixels.",
        ),
        Column("vein_calibre_error", float, "The same for `vein_calibre`, in pixels."),
        Column("av_ratio_error", float, "The same for `av_ratio`."),
    ),
    methods="A convolutional network traced the vessels and told arteries from veins. Calibres summarise the six "
    "widest of each, 2 to 3 disc radii from the disc's centre (Knudtson et al. 2003); tortuosity, density and fractal "
    "dimension were measured 1.5 to 5 radii from it.",
)
