"""Decisions as JSONL, CSV and Parquet.

Millions of decisions share a few thousand verdicts and metas, so each of those is written once and looked up after
that. The reply and the state go out as they are stored, wherever the format allows.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from io import BytesIO
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import Text, select, type_coerce
from sqlalchemy.orm import Session

from app.core.db.engine import transaction
from app.core.db.tables.base import storable
from app.core.db.tables.decisions import DailyTraffic, Decision
from app.core.db.tables.projects import Project
from app.core.kit.batches import in_batches
from app.monitoring.audits.labels import AuditLabels
from app.monitoring.decisions.finding import AT_ONCE, Matching
from app.monitoring.decisions.reading import read_json
from app.monitoring.decisions.schemas import DecisionFilter
from jevboard.evals.applying import Reason
from jevboard.evals.questions import label_name
from jevboard.formats.hashes import to_json
from jevboard.formats.spreadsheet import csv_cell, csv_lines

_REMEMBERED = 2**14
_LONGEST_REMEMBERED = 500
_BY_QUESTION = ("predicted", "outcome", "audit_labels")
_PLAIN = {
    "channel": "string",
    "revision": "int32",
    "model": "string",
    "act": "bool",
    "reason": "string",
    "confidence": "double",
    "acted": "bool",
    "reworded": "bool",
    "contradicted": "bool",
}


class Verdict(NamedTuple):
    """All that is known of a decision but its own texts. The last three are JSON text."""

    channel: str
    revision: int | None
    model: str | None
    reason: str
    confidence: float | None
    acted: bool | None
    reworded: bool
    contradicted: bool | None
    predicted: str
    outcome: str | None
    audit_labels: str | None

    def fields(self) -> dict[str, Any]:
        known: dict[str, Any] = self._asdict() | {"act": self.reason == Reason.CONFIDENT}
        return {name: known[name] for name in _PLAIN} | {name: read_json(known[name]) for name in _BY_QUESTION}

    def cells(self, questions: list[str]) -> list[Any]:
        """Give its cells in a table, in the order of `_headings`."""
        fields = self.fields()
        labels = [(fields[name] or {}).get(qid) for qid in questions for name in _BY_QUESTION]
        named = [None if label is None else storable(label_name(label)) for label in labels]
        return [*(fields[name] for name in _PLAIN), *named, self.outcome]


# A decision's id, its time, the values of its Verdict, and then its state, meta and answers as JSON text.
Logged = tuple[str, datetime, tuple[Any, ...], str | None, str | None, str]
Pages = Iterable[list[Logged]]


def pages_of(project: Project, wanted: DecisionFilter, labels: AuditLabels) -> Iterator[list[Logged]]:
    """Read the decisions in a transaction of their own, so that the file shows one moment however long it takes."""
    texts = {name: type_coerce(getattr(Decision, name), Text) for name in ("reason", "outcome")}
    verdict = [texts.get(name, getattr(Decision, name)) for name in Verdict._fields[:-1]]
    with transaction() as session:
        rows = Matching(session, project, wanted).rows(
            Decision.key, Decision.at, Decision.state, Decision.answers, *verdict
        )
        while page := list(islice(rows, AT_ONCE)):
            logged: list[Logged] = []
            for id_, meta, key, at, state, answers, *known in page:
                audited = labels.of(id_, key, at, state) if id_ in labels.drawn else None
                known.append(to_json(audited) if audited else None)
                if "NaN" in answers or "Infinity" in answers:  # which JSON does not have
                    answers = to_json(read_json(answers))
                logged.append((key, at, tuple(known), state, meta, answers))
            yield logged


def questions_of(session: Session, project: Project) -> list[str]:
    """Name the questions that the project's revisions have decided."""
    days = select(DailyTraffic.counts).where(DailyTraffic.project_id == project.id).execution_options(yield_per=20)
    return sorted({qid for counts in session.scalars(days) for qid in counts["options"]})


def as_jsonl(pages: Pages, _: list[str]) -> Iterator[str]:
    members = _remembering(lambda known: to_json(Verdict(*known).fields())[1:-1])
    for page in pages:
        yield "".join(
            [
                f'{{"id":{to_json(key)},"at":"{at.isoformat()[:-6]}Z",{members(known)},'
                f'"state":{state or "null"},"meta":{meta or "{}"},"answers":{answers}}}\n'
                for key, at, known, state, meta, answers in page
            ]
        )


def as_csv(pages: Pages, questions: list[str]) -> Iterator[str]:
    yield from csv_lines(["id", "at", *_headings(questions), "state", "meta", "answers"], ())
    cells = _remembering(lambda known: ",".join(map(csv_cell, Verdict(*known).cells(questions))))
    meta_cell = _remembering(lambda meta: csv_cell(read_json(meta[0])))
    quote, doubled = '"', '""'
    for page in pages:
        yield "".join(
            [
                f'{csv_cell(key)},"{at.isoformat()[:-6]}Z",{cells(known)},{csv_cell(_state(state))},'
                f'{meta_cell((meta,))},"{answers.replace(quote, doubled)}"\r\n'
                for key, at, known, state, meta, answers in page
            ]
        )


def as_parquet(pages: Pages, questions: list[str]) -> Iterator[bytes]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    known_fields = [(name, _PLAIN.get(name, "string")) for name in _headings(questions)]
    texts = [(name, "string") for name in ("state", "meta", "answers")]
    schema, file = pa.schema([("id", "string"), ("at", pa.timestamp("us", "UTC")), *known_fields, *texts]), _Drained()
    cells = _remembering(lambda known: Verdict(*known).cells(questions))

    def table_of(page: list[Logged]) -> Any:
        keys, times, known, states, metas, answers = zip(*page, strict=True)
        readable = [_state(state) for state in states]
        as_text = [
            storable(each) if isinstance(each, str) else text for each, text in zip(readable, states, strict=True)
        ]
        columns = keys, times, *zip(*map(cells, known), strict=True), as_text, metas, answers
        return pa.table(list(columns), schema=schema)

    with ParquetWriter(file, schema, compression="zstd") as writer:
        for group in in_batches(map(table_of, pages), lambda table: table.nbytes):
            writer.write_table(pa.concat_tables(group))
            yield file.drain()
    yield file.drain()


WRITERS: dict[str, Callable[[Pages, list[str]], Iterator[str | bytes]]] = {
    "jsonl": as_jsonl,
    "csv": as_csv,
    "parquet": as_parquet,
}


class _Drained(BytesIO):
    """A file that keeps only what has not been sent on."""

    def drain(self) -> bytes:
        written = self.getvalue()
        self.seek(self.truncate(0))
        return written


def _headings(questions: list[str]) -> list[str]:
    return [*_PLAIN, *(storable(f"{name}.{qid}") for qid in questions for name in _BY_QUESTION), "outcome"]


def _state(text: str | None) -> Any:
    if text is None:
        return None
    return text[1:-1] if text[0] == '"' and "\\" not in text else json.loads(text)


def _remembering(write: Callable[[tuple[Any, ...]], Any]) -> Callable[[tuple[Any, ...]], Any]:
    """Remember what is written for values that end in short texts, so that long ones cannot fill the memory."""
    known = lru_cache(_REMEMBERED)(write)
    return lambda values: (known if sum(map(len, filter(None, values[-3:]))) < _LONGEST_REMEMBERED else write)(values)
