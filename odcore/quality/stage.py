"""The `quality` stage."""

from odcore.geometry.field import TYPICAL_RADIUS
from odcore.localize.status import NOT_A_RETINA
from odcore.quality.detail import USABLE, Detail, at_usual_scale
from odcore.quality.flaws import FLAWS, name_flaw
from odcore.stage import Case, Column, Stage, Values


def _grade(case: Case) -> Values:
    if case["reason"] == NOT_A_RETINA:
        return {}
    radius = case["disc_radius"] / case.field.frame.scale if case["status"] == "ok" else TYPICAL_RADIUS
    detail = Detail.of(*at_usual_scale(case.field.pixels, radius))
    quality = round(detail.quality, 4)
    flaw = None if quality >= USABLE else name_flaw(detail, case.model.fits["flaws"])
    return {"quality": quality, "flaw": flaw}


QUALITY = Stage(
    "quality",
    _grade,
    parts=("flaws",),
    version=4,
    corrected=False,
    columns=(
        Column(
            "quality",
            float,
            f"How much of the retina's detail can be seen, from 0 to 1. From {USABLE} a grader could use it. "
            "Empty for a picture of something else.",
        ),
        Column("flaw", str, f"The main fault where `quality` is under {USABLE}: {', '.join(FLAWS)}."),
    ),
    methods="Quality was graded from 0 to 1 by the contrast of the vessels across the field.",
)
