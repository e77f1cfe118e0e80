"""Describes, in Markdown, what a study lost and why, and how well its measures repeat."""

from collections.abc import Iterator

import polars as pl

from odscreen.tasks.output.exclusions import count_exclusions
from odscreen.tasks.output.losses import main_measures
from odscreen.tasks.output.markdown import markdown_table
from odscreen.tasks.output.repeatability import FEWEST_EYES, repeatability
from odscreen.tasks.output.selection import BEST_RULE, Selection
from odscreen.tasks.store.results import ResultsMetadata

_STEPS = {"files": "Files", "eyes": "Eyes", "rows": "Rows", "measured": "With `{}`"}


def exclusions_section(results: pl.DataFrame, selection: Selection, metadata: ResultsMetadata) -> str:
    """Return the flow from files to eyes with each main measure, as one table for each way of grouping."""
    grouped = f"Each group of {', '.join(f'`{name}`' for name in selection.best)} was given one photograph. {BEST_RULE}"
    counts = count_exclusions(results, selection, metadata)
    counts = counts.filter(pl.col("measure").is_in(main_measures(metadata)).fill_null(True))
    parts = [grouped if selection.best else "The results name no patient, so photographs are counted, and not eyes."]
    overall = counts.filter(by="all")
    parts.append(markdown_table(("Step", "Count"), [(_label(row), f"{row['count']:,}") for row in overall.to_dicts()]))
    for (by,), some in counts.filter(pl.col("by") != "all").group_by("by", maintain_order=True):
        totals = some.filter(pl.col("reason").is_null())
        header = [str(by), *map(_label, overall.filter(pl.col("reason").is_null()).to_dicts())]
        groups = totals.group_by("group", maintain_order=True).agg("count").rows()
        parts.append(markdown_table(header, [(name or "unknown", *(f"{n:,}" for n in row)) for name, row in groups]))
    return "\n\n".join([*parts, "`odscreen export --exclusions FILE` gives each reason for each site and camera."])


def _label(count: dict[str, str]) -> str:
    if count["reason"]:
        return (
            f"Less: {count['reason']}" if count["step"] == "excluded" else f"No `{count['measure']}`: {count['reason']}"
        )
    return _STEPS[count["step"]].format(count["measure"])


def thresholds_section(metadata: ResultsMetadata) -> str:
    """Return the rule for each reason, as the stages that made the results declared it."""
    from odcore.localize.search import OK_CONFIDENCE
    from odcore.quality.detail import USABLE

    rules = [(output.stage, text, rule) for output in metadata.outputs for text, rule, _ in output.reasons]
    general = (
        f"A disc is doubtful, and is not measured, under a `confidence` of {OK_CONFIDENCE}. "
        f"A photograph is usable from a `quality` of {USABLE}."
    )
    return f"{general}\n\n{markdown_table(('Measure', 'Reason', 'When'), rules)}" if rules else general


def repeatability_section(results: pl.DataFrame, metadata: ResultsMetadata) -> str:
    """Return how well the results' own repeated photographs agree, and the errors that the measures give."""
    return "\n\n".join(_repeatability(results, metadata))


def _repeatability(results: pl.DataFrame, metadata: ResultsMetadata) -> Iterator[str]:
    measures = main_measures(metadata)
    if agreements := repeatability(results, measures):
        yield "These figures are from the eyes that were photographed more than once on one day, or without a date."
        yield markdown_table(
            ("Measure", "Eyes", "Standard deviation within an eye", "Intraclass correlation"),
            [
                (f"`{each.measure}`", f"{each.eyes:,}", f"{each.deviation:.2g}", f"{each.correlation:.2f}")
                for each in agreements
            ],
        )
    else:
        yield f"Fewer than {FEWEST_EYES} eyes are known to have been measured twice on one day, too few for a figure."
    errors = {name: f"{name}_error" for name in measures if f"{name}_error" in results}
    errors = {name: results.select(pl.median(column)).item() for name, column in errors.items()}
    if medians := ", ".join(f"{error:.2g} for `{name}`" for name, error in errors.items() if error is not None):
        yield f"The median half-width of the 95% interval for another photograph of the same eye was {medians}."
