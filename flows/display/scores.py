"""Shows the tables of a training run and of an evaluation, in the terminal and on the dashboard."""

from collections.abc import Mapping, Sequence

import polars as pl

from odcore.labels.correction import Row
from odcore.labels.kinds import MASKS, MEASURED
from odcore.model import Model
from odscreen.flows.display import charts
from odscreen.flows.display.terminal import print_table
from odscreen.flows.runtime import dashboard
from odscreen.tasks.output.markdown import table_of_records

_HELD_OUT = {
    "held-out": "{count} {on}",
    "model": "{model}",
    "within 1 radius": "{within_1:.1%}",
    "ok": "{ok:.1%}",
    "ok but wrong": "{ok_wrong}",
}
_PLACES = {
    "set": "{set}",
    "method": "{method}",
    "n": "{photographs}",
    "1 radius (95% CI)": "{within_1:.1%} ({within_1_low:.1%}-{within_1_high:.1%})",
    "0.5 radii": "{within_half:.1%}",
    "mean r": "{mean_error_radii:.3f}",
    "median r": "{median_error_radii:.3f}",
    "mean px": "{mean_error_px:.1f}",
    "ok": "{ok:.1%}",
    "ok wrong": "{ok_wrong}",
    "radius": "{median_radius_error:.1%}",
    "fovea px": "{fovea_error_px:.1f}",
    "eye": "{eye_right:.1%}",
    "ms": "{milliseconds:.0f}",
}
_LANDMARK_SCORES = ("ok_wrong", "median_radius_error", "fovea_given", "eye_right")
_MEASURES = {
    "set": "{set}",
    "label": "{label}",
    "n": "{labelled}",
    "given": "{given:.1%}",
    "Dice": "{dice:.3f}",
    "area": "{area_error:+.1%}",
    "mean error": "{mean_error:.3f}",
    "bias (95% limits)": "{bias:+.3f} ({limit_low:+.3f} to {limit_high:+.3f})",
    "correlation": "{correlation:.2f}",
    "within its error": "{within_error:.1%}",
}


def show_training(model: Model) -> None:
    """Show what a training run kept, its held-out figures, its parts' scores and the location prior."""
    notes, table = model.training["notes"], _formatted(model.training.get("held_out", []), _HELD_OUT)
    for note in notes:
        dashboard.note(note)
    print_table(table)
    for part, record in model.training["parts"].items():
        if scores := {name: value for name, value in record["scores"].items() if isinstance(value, float)}:
            print(f"{part}:", ", ".join(f"{name.replace('_', ' ')} {value:.3f}" for name, value in scores.items()))
    summary = [f"Model `{model.identity}`.", *notes, table_of_records(table)]
    dashboard.show_text("train-summary", "\n\n".join(summary))
    dashboard.show_image("train-prior", charts.data_url(charts.prior_map(model.evidence["log_prior"])))


def show_scores(rows: Sequence[Row], scores: pl.DataFrame) -> None:
    """Show a table by method if the disc, fovea or eye is labelled, and one by kind of label if others are."""
    placed = [row for row in rows if any(row[name] is not None for name in _LANDMARK_SCORES)]
    words = MASKS | {kind.name: kind.name for kind in MEASURED}
    measured = [
        {name.removeprefix(f"{word}_"): row[name] for name in row if name.startswith(f"{word}_")}
        | {"set": row["set"], "label": kind}
        for row in {row["set"]: row for row in rows}.values()
        for kind, word in words.items()
        if row[f"{word}_labelled"]
    ]
    tables = [_formatted(*table) for table in ((placed, _PLACES), (measured, _MEASURES)) if table[0]]
    for number, table in enumerate(tables):
        print(end="\n" * bool(number))
        print_table(table)
    dashboard.show_text("evaluate-summary", "\n\n".join(map(table_of_records, tables)))
    if failed := scores.filter("failed")["path"].n_unique():
        dashboard.warn(f"A measure failed on {failed:,} photographs. With --output, photographs.csv says why.")


def _formatted(rows: Sequence[Row], templates: Mapping[str, str]) -> list[dict[str, str]]:
    def cell(template: str, row: Row) -> str:
        return "" if row.get(template[1:].partition("}")[0].partition(":")[0]) is None else template.format(**row)

    used = {title: template for title, template in templates.items() if any(cell(template, row) for row in rows)}
    return [{title: cell(template, row) for title, template in used.items()} for row in rows]
