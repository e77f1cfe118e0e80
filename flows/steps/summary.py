"""What a screening run tells its caller, the terminal and the dashboard."""

import math
from collections import Counter
from dataclasses import dataclass

import polars as pl

from odcore.pipeline import FAILED
from odscreen.flows.display import charts
from odscreen.flows.display.counts import IS_POOR, count_quality, count_reasons, count_statuses
from odscreen.flows.display.terminal import counted
from odscreen.flows.runtime import dashboard
from odscreen.flows.steps.publishing import Publication
from odscreen.tasks.files.storage import ListingLog
from odscreen.tasks.output.markdown import table_of_records
from odscreen.tasks.source.history import count_changes
from odscreen.tasks.source.scan import kind_of
from odscreen.tasks.store import Settings, Store
from odscreen.tasks.store.tables import count

_FEWEST_TO_COMPARE = 30
_ALARMS = {
    "error": pl.col("status") == "error",
    "review or no_disc": pl.col("status").is_in(["review", "no_disc"]),
    "of poor quality": IS_POOR,
}


@dataclass(frozen=True)
class Summary:
    """What a run did, and what the archive holds after it."""

    counts: dict[str, int]
    """Rows by status, over the whole archive."""
    statuses: dict[str, int]
    """The same for the rows that this run read or computed."""
    changes: dict[str, int]
    """Files added, changed, moved and removed, and rows with a new answer."""
    skipped: dict[str, int]
    """Files that get no row, by kind."""
    lapsed: list[str]
    """Photographs that have changed since they were corrected."""
    method: str
    model: str
    seconds: float
    store: str
    output: str | None

    @property
    def processed(self) -> int:
        """How many rows this run read or computed."""
        return sum(self.statuses.values())

    @classmethod
    def of(
        cls,
        store: Store,
        settings: Settings,
        publication: Publication,
        results: pl.LazyFrame,
        log: ListingLog,
        output: str | None,
        seconds: float,
    ) -> "Summary":
        """Count a run's `results`, which have the corrections applied."""
        others = publication.catalog.filter(~pl.col("excluded"), outcome="other").select("path").collect()["path"]
        return cls(
            count_statuses(results),
            count_statuses(results.join(publication.processed, on="path", how="semi")),
            count_changes(publication.changes),
            dict((log.skipped + Counter(map(kind_of, others))).most_common()),
            store.corrections.lapsed(publication.results.table, publication.before),
            settings.method,
            settings.model,
            seconds,
            store.url,
            output,
        )


def report_run(summary: Summary, publication: Publication, results: pl.LazyFrame) -> None:
    """Write a run's counts, warnings and chart to the log and the dashboard."""
    dashboard.note(f"Files: {counted(summary.changes)}")
    dashboard.note(f"This run: {counted(summary.statuses)}")
    _warn_of_failed_measures(results, [output.note for output in publication.results.metadata.outputs if output.note])
    _warn_of_conflicts(results)
    alarm = _warn_if_unusual(summary.store, publication)

    counts = [{"status": name, "this run": summary.statuses[name], "archive": n} for name, n in summary.counts.items()]
    counts.append({"status": "all", "this run": summary.processed, "archive": count(results)})
    quality = count_quality(results)
    parts = [
        f"**Warning: {alarm}**" if alarm else "",
        f"{summary.processed:,} processed in {summary.seconds:,.0f} s, "
        f"{summary.processed / summary.seconds:,.1f} a second, "
        f"with method `{summary.method}` and model `{summary.model}`. Files: {counted(summary.changes)}.",
        table_of_records(counts),
        table_of_records(count_reasons(results)),
    ]
    if quality:
        grades = {"usable": quality["usable"], **{f"poor: {flaw}": n for flaw, n in quality["flaws"].items()}}
        parts.append(table_of_records([{"quality": name, "photographs": n} for name, n in grades.items()]))
    dashboard.show_text("screen-summary", "\n\n".join(filter(None, parts)), alarm or counted(summary.counts))
    confidence = results.select("confidence").drop_nulls().collect().to_series().to_numpy()
    dashboard.show_image("screen-confidence", charts.data_url(charts.confidence_histogram(confidence)))


def _warn_of_failed_measures(results: pl.LazyFrame, notes: list[str]) -> None:
    for note in notes:
        for start, what in ((FAILED, "failed on"), ("not run:", "did not run on")):
            if found := count(results, pl.col(note).str.starts_with(start)):
                dashboard.warn(f"The measure {note.removesuffix('_note')} {what} {found:,} row(s): see {note}.")


def _warn_of_conflicts(results: pl.LazyFrame) -> None:
    columns = results.collect_schema()
    if "eye_conflict" in columns and (found := count(results, pl.col("eye_conflict"))):
        dashboard.warn(
            f"{found:,} photograph(s) show the other eye than their name, tag or sheet says: see eye_conflict."
        )
    if "fact_conflict" in columns and (found := count(results, pl.col("fact_conflict").is_not_null())):
        dashboard.warn(f"The name, tags and sheet of {found:,} photograph(s) disagree: see fact_conflict.")
    if "patient_conflict" in columns and (found := count(results, pl.col("patient_conflict"))):
        dashboard.warn(f"{found:,} photograph(s) may be filed under the wrong patient: see patient_conflict.")


def _warn_if_unusual(store: str, publication: Publication) -> str | None:
    """Compare the rows that are new or different with those that the archive had, as when a camera breaks."""
    before, fresh = publication.before, publication.results.table
    if before is None or not count(fresh) or count(before) < _FEWEST_TO_COMPARE:
        return None
    if pl.concat(rows.select("method", "model").head(1) for rows in (before, fresh)).collect().n_unique() == 1:
        fresh = fresh.filter(pl.col("path").is_in(publication.changes["path"].implode()))
    rows = count(fresh)
    for name, condition in _ALARMS.items():
        if not set(condition.meta.root_names()) <= set(before.collect_schema()):
            continue
        usual = (count(before, condition) + 0.5) / (count(before) + 1)
        found, expected = count(fresh, condition), usual * rows
        if found >= 5 and found > expected + max(0.1 * rows, 4 * math.sqrt(expected * (1 - usual))):
            message = f"{found:,} of this run's {rows:,} new rows are {name}, where {usual:.1%} is usual."
            dashboard.raise_alarm(message, store, {"share": found / rows, "usual": usual})
            return message
    return None
