"""Describes, for a paper, what each column means and how the results were made."""

from collections.abc import Iterable

from odscreen.tasks.output.markdown import markdown_table
from odscreen.tasks.output.references import references_in
from odscreen.tasks.output.selection import GROUP_SIZE
from odscreen.tasks.store import Store
from odscreen.tasks.store.results import ResultsMetadata

_TYPES = {"float": "number", "int": "whole number", "bool": "true or false", "str": "text"}
_FUSED = (
    "The optic disc, its radius, the fovea and the eye were found by two convolutional networks, whose candidates a "
    "calibrated logistic regression scored together with the likelihood ratios of Karnowski et al. (2006)."
)
_PAPERS = "The optic disc was found by the method `{}`, after Li and Chutatape (2001) and Karnowski et al. (2006)."
_MATCHING = "Photographs of one eye were recognised, and their patients checked, by aligning the vessels."
_SHIPPED = (
    "The model was the shipped one, fitted to public photographs that include IDRiD (Porwal et al. 2018), "
    "HRF (Budai et al. 2013), FIVES (Jin et al. 2022), CHASE_DB1 (Fraz et al. 2012), "
    "Drishti-GS (Sivaswamy et al. 2014, 2015), GRAPE (Huang et al. 2023) "
    "and the Hillel Yaffe Glaucoma Dataset (Abramovich et al. 2025)."
)


def data_dictionary(metadata: ResultsMetadata) -> list[dict[str, str]]:
    """Return the `name`, `type`, `stage` and `meaning` of each column that an export can have."""
    stages = {name: output.stage for output in metadata.outputs for name, _, _ in output.columns}
    return [
        {"name": name, "type": _TYPES[kind], "stage": stages.get(name, ""), "meaning": meaning}
        for name, kind, meaning in [*metadata.exported, GROUP_SIZE]
    ]


def as_markdown(columns: Iterable[dict[str, str]]) -> str:
    """Return a `data_dictionary` as a Markdown table."""
    rows = [(f"`{column['name']}`", column["type"], column["stage"], column["meaning"]) for column in columns]
    return markdown_table(("Column", "Type", "Stage", "Meaning"), rows)


def methods(store: Store) -> str:
    """Return a methods paragraph and its references from what the store recorded, whichever release reads it."""
    from odcore.model import load_model

    metadata, results = store.metadata(), store.results()
    used = {name: ", ".join(sorted(set(results[name]) - {"corrected"})) for name in ("method", "model")}
    method, model = used["method"] or store.settings().method, used["model"] or store.settings().model
    versions = ", ".join(f"{output.stage} {output.version}" for output in metadata.outputs)
    statuses = ", ".join(
        f"{count:,} `{name}`" for name, count in results["status"].value_counts().sort("status").rows()
    )
    corrected = (results["method"] == "corrected").sum()
    opencv = f" and OpenCV {' or '.join(metadata.opencv)}" if metadata.opencv else ""
    sentences = [
        f"{len(results):,} photographs were screened with odscreen {metadata.release}{opencv}",
        f"(model {model}, method `{method}`{versions and f'; stage versions: {versions}'}).",
        _FUSED if method == "fused" else _PAPERS.format(method),
        *(output.methods for output in metadata.outputs),
        _MATCHING if metadata.has_matches else "",
        _SHIPPED if model == load_model().identity else "",
        f"The statuses were: {statuses}." if statuses else "",
        f"{corrected:,} row(s) carry a person's correction." if corrected else "No row was corrected.",
        "odscreen is a research tool and makes no diagnosis.",
    ]
    paragraph = " ".join(filter(None, sentences))
    return "\n".join([paragraph, "", *(f"- {reference}" for reference in references_in(paragraph))])
