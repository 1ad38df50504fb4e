"""doccano's zip of a file for each annotator. The files hold the same examples, each with that annotator's labels."""

import marshal
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from itertools import groupby
from typing import Any

from jevboard.errors import InputError
from jevboard.formats.mapping import Mapping
from jevboard.formats.problems import Findings
from jevboard.formats.readers.layout import Layout, Records
from jevboard.formats.readers.records import record_layout
from jevboard.formats.readers.votes import agreed
from jevboard.formats.spelling import text_of
from jevboard.formats.spool import Spool

_COLUMNS = {"id", "text", "label", "Comments"}


def open_annotators(files: Iterable[tuple[str, Layout]], mapping: Mapping) -> Layout | None:
    """Join the named files into a row for each example. Gives None if they are not doccano's."""
    examples, kind = Spool(), None
    # A database with no name is kept on the disk, so the join takes little memory.
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE copies (id, record)")
        for name, layout in files:
            if not _COLUMNS.issubset(layout.header):
                return None
            findings, kind = Findings(), layout.format
            copies = (dict(zip(layout.header, cells, strict=False)) for _, cells in layout.cells(findings))
            database.executemany(
                "INSERT INTO copies VALUES (?, ?)", ((ascii(one["id"]), marshal.dumps(one)) for one in copies)
            )
            findings.raise_problems(f"The file {name}")
        ordered = database.execute("SELECT id, record FROM copies ORDER BY min(rowid) OVER (PARTITION BY id), rowid")
        for _, group in groupby(ordered, key=lambda copy: copy[0]):
            examples.append(_joined([marshal.loads(record) for _, record in group]))

    def records(findings: Findings) -> Records:
        findings.by_record = True
        for number, (example, votes) in enumerate(examples, 1):
            labels = agreed((("label", vote) for vote in votes), number, findings)
            yield number, example | {"label": next(iter(labels.values()), [])}

    return record_layout(kind, records, mapping, lambda most: len(examples) > most, converted=True) if kind else None


def _joined(copies: list[dict[str, Any]]) -> tuple[dict[str, Any], list[Any]]:
    """Give one example with the comments of all its annotators, and the label that each gave it."""
    if len({text_of(copy["text"]) for copy in copies}) > 1:
        raise InputError("The files in the zip have different texts under one id. Send one project's files at a time.")
    comments = [copy["Comments"] for copy in copies if copy["Comments"]]
    return copies[0] | {"Comments": comments or None}, [copy["label"] for copy in copies]
