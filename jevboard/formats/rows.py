"""A labeled row, and the rules that it meets whatever file it came from."""

import json
import marshal
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

from jevboard.formats.json_values import flaw
from jevboard.formats.limits import MAX_CELL_CHARS, MAX_COLUMNS
from jevboard.formats.problems import Findings, quoted, refusal

_SAMPLE_BYTES = 2**23

T = TypeVar("T")

_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
# UTF-8 cannot hold a lone surrogate, and str.splitlines() breaks a line at the others.
_UNSAFE = re.compile("[\x85\u2028\u2029\ud800-\udfff]")


@dataclass(frozen=True)
class LabeledRow:
    """`state` goes to Jev as it is, `labels` maps question id to gold, and `meta` is for slices only."""

    state: Any
    labels: dict[str, Any]
    meta: dict[str, Any] = field(default_factory=dict)
    line: int | None = field(default=None, compare=False, repr=False)


def row_line(row: LabeledRow) -> str:
    """Return the row as one line of JSONL, without the line end."""
    record = {"state": row.state, "labels": row.labels}
    if row.meta:
        record["meta"] = row.meta
    line = _ENCODER.encode(record)
    return line if line.isascii() else _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def first(rows: Iterable[T], most: int) -> Iterator[T]:
    """Take the first rows as a sample to keep in memory. It has fewer than `most` if the rows are very large."""
    room = _SAMPLE_BYTES
    for row in islice(rows, most):
        yield row
        # Marshalling is the quickest way to measure a nested value.
        parts: Any = vars(row) if isinstance(row, LabeledRow) else row
        if (room := room - len(marshal.dumps(parts, 2))) < 0:
            return


def is_empty(value: Any) -> bool:
    """Say whether there is no value: null, blank text, or the NaN that pandas writes for an empty cell."""
    return not value.strip() if type(value) is str else value is None or value != value


def checked_row(
    state: Any, labels: dict[str, Any], meta: dict[str, Any], line: int, findings: Findings
) -> LabeledRow | None:
    """Return the row without its empty labels, or None once its problem is noted."""
    problem = None if type(state) is str and len(state) <= MAX_CELL_CHARS else _state_problem(state)
    if len(labels) > MAX_COLUMNS or len(meta) > MAX_COLUMNS:
        raise refusal(f"The row has more than {MAX_COLUMNS:,} labels or fields. Remove those not needed.", line)
    blank = False
    for key, value in labels.items():
        if value is True or value is False or (type(value) is str and value.strip()):
            continue
        if is_empty(value):
            blank = True
        elif found := flaw(value):
            problem = f"The label {quoted(key)} {found}."
    for key, value in meta.items():
        if type(value) is str:
            continue
        if value != value:
            blank = True
        elif found := flaw(value):
            problem = f"The field {quoted(key)} {found}."
    if problem:
        findings.add(line, problem)
        return None
    if blank:
        labels = {key: value for key, value in labels.items() if not is_empty(value)}
        meta = {key: value for key, value in meta.items() if value == value}
    return LabeledRow(state, labels, meta, line)


def row_problem(state: Any, meta: dict[str, Any]) -> str | None:
    """Say why a state and meta that come from no file cannot be a row's, or return None."""
    if len(meta) > MAX_COLUMNS:
        return f"It has more than {MAX_COLUMNS:,} fields."
    if found := flaw(meta, depth=0):
        return f"A field {found}."
    return None if type(state) is str and len(state) <= MAX_CELL_CHARS else _state_problem(state)


def _state_problem(state: Any) -> str | None:
    if isinstance(state, str):
        return f"The text is longer than {MAX_CELL_CHARS:,} characters. Shorten it."
    if state is None:
        return "The text is missing. Give the row its text, or remove it."
    if not isinstance(state, dict | list):
        return f"The text is {quoted(state)}, and Jev takes no bare number, true or false. Put it in quotes."
    found = flaw(state)
    return f"The text {found}." if found else None
