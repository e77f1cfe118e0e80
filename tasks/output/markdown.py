"""Writes tables in Markdown, for `describe` and for the dashboard."""

import re
from collections.abc import Iterable, Mapping, Sequence

_CODE_OR_MARKUP = re.compile(r"(`[\w ./=-]+`)|[\\|<\[\]*`~]|\b_|_\b")
"""A plain name in backticks, which is kept as code, or a character that could begin a link, HTML or emphasis."""


def markdown_table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    """Return a table whose cells stay text, whatever users have named their sites, sets or columns."""
    names = list(header)
    lines: list[Iterable[object]] = [names, ["---"] * len(names), *rows]
    return "\n".join(f"| {' | '.join(map(_as_text, line))} |" for line in lines)


def table_of_records(records: Sequence[Mapping[str, object]]) -> str:
    """Return a table of rows that have the same keys, or nothing if there are none."""
    return markdown_table(records[0], (record.values() for record in records)) if records else ""


def _as_text(cell: object) -> str:
    return _CODE_OR_MARKUP.sub(lambda found: found[1] or f"\\{found[0]}", " ".join(str(cell).split()))
