"""The stages that find the disc: the vessel map, the features, and the answer."""

from odcore.localize.calibration import Calibration
from odcore.localize.features import FieldFeatures, extract_features
from odcore.localize.fovea import INVERTED_SLOPE, fovea_slope
from odcore.localize.networks import NOT_RETINA_LOGIT
from odcore.localize.search import OK_CONFIDENCE, find_disc
from odcore.localize.status import NOT_A_RETINA, decide_status
from odcore.stage import Case, Column, Stage, Values
from odcore.vessel_map import segment_vessels


def _segment(case: Case) -> Values:
    return {"vessel_map": segment_vessels(case.field.pixels)}


def _extract(case: Case) -> Values:
    return {"features": FieldFeatures(case.field.pixels, extract_features(case.field.pixels, case["vessel_map"]))}


def _localize(case: Case) -> Values:
    field, frame = case.field, case.field.frame
    attempt = find_disc(case.model, case.method, case["features"])
    detection, (status, reason) = attempt.detection, decide_status(case["features"], attempt, field.single)
    if status == "ok" and field.doubt:
        status, reason = "review", field.doubt
    row: Values = {"status": status, "reason": reason, "eye": field.eye, "width": frame.width, "height": frame.height}
    if detection.fovea and reason != NOT_A_RETINA and attempt.retina >= NOT_RETINA_LOGIT:
        x, y = frame.to_original(*detection.fovea.centre)
        chance = Calibration(**case.model.fits["fovea"]).probability(detection.fovea.predictors)
        row |= {"fovea_x": round(x, 2), "fovea_y": round(y, 2), "fovea_confidence": round(chance, 4)}
    if status == "no_disc":
        return row
    x, y = frame.to_original(*detection.centre)
    # In a montage one disc is at best half of the answer.
    confidence = detection.confidence if field.single and not attempt.second_disc else min(detection.confidence, 0.5)
    row |= {
        "disc_x": round(x, 2),
        "disc_y": round(y, 2),
        "disc_radius": round(detection.radius * frame.scale, 2),
        "confidence": round(confidence, 4),
    }
    shows_eye = attempt.is_corroborated and fovea_slope(row) > INVERTED_SLOPE
    return row | {"eye": (detection.eye if shows_eye else None) or field.eye}


SEGMENT = Stage("segment", _segment, needs=())
EXTRACT = Stage("extract", _extract, needs=("segment",))
LOCALIZE = Stage(
    "localize",
    _localize,
    needs=("extract",),
    parts=("finder", "refiner", "evidence", "calibrations", "fovea"),
    version=6,
    by_method=True,
    columns=(
        Column("status", str, "`ok`; `review` (a best guess that a person should check); `no_disc`; `error`."),
        Column("reason", str, "Why it is not `ok`."),
        Column("disc_x", float, "The disc's centre, in pixels from the left."),
        Column("disc_y", float, "The disc's centre, in pixels from the top."),
        Column("disc_radius", float, "The disc's radius, in pixels."),
        Column(
            "confidence",
            float,
            "The calibrated probability that the centre is within one disc radius of the truth. "
            f"`ok` needs {OK_CONFIDENCE}.",
        ),
        Column("fovea_x", float, "The fovea, in pixels from the left. Empty when not known."),
        Column("fovea_y", float, "The fovea, in pixels from the top."),
        Column("eye", str, "`left` or `right`. Empty when not known."),
        Column("width", int, "The photograph's width as displayed, in pixels."),
        Column("height", int, "Its height."),
        Column(
            "fovea_confidence",
            float,
            "The calibrated probability that the fovea is within one disc radius of the truth.",
        ),
    ),
)
