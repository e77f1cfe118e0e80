"""`python -m tests.support.columns` writes the table of docs/columns.md from the stages' declarations."""

import re
from dataclasses import replace
from itertools import groupby

from odcore import load_model
from odcore.pipeline import MEASURES, Pipeline, columns_of
from odscreen.tasks.output.description import data_dictionary
from odscreen.tasks.output.markdown import markdown_table
from odscreen.tasks.store.facts import GIVEN_SCALE, MEANINGS
from odscreen.tasks.store.outputs import Output
from odscreen.tasks.store.results import ResultsMetadata
from tests.support.processes import ROOT

PAGE = ROOT / "docs/columns.md"


def typed(column):
    return f"`{column['name']}`" + ("" if column["type"] == "number" else f" ({column['type']})")


def page():
    pipeline = Pipeline(load_model(), measures=MEASURES)
    columns = [(column.name, column.kind.__name__, column.meaning) for column in columns_of(pipeline.stages.values())]
    facts = [(name, "float" if name == GIVEN_SCALE else "str", f"{meaning}.") for name, meaning in MEANINGS.items()]
    metadata = ResultsMetadata(columns, Output.all_of(pipeline), [], "", facts=facts, has_fact_conflicts=True)
    metadata = replace(metadata, has_matches=True)
    stages = groupby(data_dictionary(metadata), lambda column: column["stage"])
    table = markdown_table(("Stage", "Columns"), [(stage, ", ".join(map(typed, some))) for stage, some in stages])
    return re.sub(r"(^\|.*\n)+", lambda _: table + "\n", PAGE.read_text("utf-8"), count=1, flags=re.MULTILINE)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
