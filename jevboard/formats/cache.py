"""jev-eval's cache files: JSONL with one line for each row and question."""

import gzip
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any, BinaryIO, cast

import numpy as np
from pydantic_core import from_json

from jevboard.errors import InputError
from jevboard.evals.arrays import Ints
from jevboard.evals.questions import Question
from jevboard.evals.samples import RunSetup
from jevboard.evals.scoring import Scorer
from jevboard.formats.cache_records import (
    Record,
    RecordIndex,
    call_of,
    count_in,
    meta_of,
    name_in,
    seconds_of,
    state_hash_of,
)
from jevboard.formats.hashes import pairing_hash
from jevboard.formats.json_values import explain, flaw
from jevboard.formats.problems import Findings
from jevboard.formats.spool import Spool
from jevboard.formats.text import NotText, json_encoding_of, lines_of, open_text

MAX_CACHE_CHARS = 8 * 2**30  # once unpacked
NO_ANSWERS = "The cache holds no answers. `jevboard run` makes one."

_ENCODER = json.JSONEncoder(allow_nan=False)
# jev-eval copies a NaN from an answer or from meta. As text it is still no number, and it can be stored.
_DECODER = json.JSONDecoder(parse_constant=str)


def cache_record(
    *,
    model: str,
    row: int,
    state_hash: str,
    qid: str,
    question: Question,
    answer: Any,
    gold: Any,
    meta: dict[str, Any],
    state_chars: int | None,
    call: str | None,
    input_tokens: int | None,
    error: str | None = None,
    unusable: str | None = None,
    answered_by: str | None = None,
    seconds: float | None = None,
    request_id: str | None = None,
    as_sent: bool = True,
    takes_version: bool = False,
) -> Record:
    """Make one line's record. `error` is why Jev rejected the row, and `unusable` why its answer cannot be scored.

    An unusable answer moves to `raw_answer`, where neither tool scores or reuses it. Pass `as_sent=False` for a
    question that came from one of jev-eval's lines, which lose the order of options. `takes_version` says that the
    server takes `answered_by` as the name of a model to ask for.
    """
    record = {
        "model": model,
        "row": row,
        "state_hash": state_hash,
        "id": qid,
        "type": question["type"],
        "question_hash": pairing_hash(question),
        "question": question,
        "answer": None if unusable else answer,
        "gold": gold,
        "meta": meta,
        "state_chars": state_chars,
        "call": call,
        "input_tokens": input_tokens,
    }
    optional = {
        "error": error,
        "unusable": unusable,
        "raw_answer": answer if unusable else None,
        "answered_by": answered_by,
        "seconds": None if seconds is None else round(seconds, 4),
        "request_id": request_id,
        "as_sent": as_sent or None,
        "takes_version": takes_version or None,
    }
    return record | {key: value for key, value in optional.items() if value is not None}


def cache_line(record: Record) -> str:
    """Return a record as a line of strict JSON. It is ASCII, since jev-eval breaks lines at U+2028 and its like."""
    try:
        return _ENCODER.encode(record) + "\n"
    except ValueError:
        return _ENCODER.encode(_DECODER.decode(json.dumps(record))) + "\n"


def read_records(file: BinaryIO, findings: Findings) -> Iterator[tuple[int, Any]]:
    """Yield each line's number and JSON value, from the start of a seekable file, plain or gzip.

    Bad lines are noted.
    """
    for number, line in cache_lines(file):
        try:
            value = parse_line(line)
        except (ValueError, RecursionError) as error:
            findings.add(number, explain(error))
        else:
            yield number, value


def parse_line(line: str) -> Any:
    try:
        return from_json(line, allow_inf_nan=False)  # twice as fast, but it refuses NaN and lone surrogates
    except (ValueError, TypeError):
        return _DECODER.decode(line)


def cache_lines(file: BinaryIO, errors: str = "strict") -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, with their numbers."""
    file.seek(0)
    packed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    source = cast(BinaryIO, gzip.GzipFile(fileobj=file, mode="rb")) if packed else file
    chars = 0
    try:
        with open_text(source, "utf-8" if packed or errors != "strict" else json_encoding_of(file), errors) as text:
            for number, line in enumerate(lines_of(text), 1):
                chars += len(line)
                if chars > MAX_CACHE_CHARS:
                    raise InputError(f"The cache is larger than {MAX_CACHE_CHARS // 2**30} GiB. Split it.")
                if not line.isspace():
                    yield number, line
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("The gzip file is damaged or cut off.") from None
    except NotText:
        raise InputError("This is not a cache, which is JSONL in UTF-8, plain or gzip.") from None


@dataclass(frozen=True)
class Survey:
    """A cache with no problems. `positions` has the place of each line's row."""

    source: RunSetup
    rows: int
    positions: Ints = field(repr=False, compare=False)


@dataclass(frozen=True)
class CacheCell:
    """One row's answer to one question. `answer` is raw, so it may still prove unusable."""

    gold: Any
    answer: Any
    error: str | None
    call: str | None
    input_tokens: int | None
    answered_by: str | None
    seconds: float | None
    request_id: str | None


@dataclass(frozen=True)
class CacheRow:
    position: int
    state_hash: str
    chars: int | None
    meta: dict[str, Any]
    cells: dict[str, CacheCell]


def survey_cache(file: BinaryIO) -> Survey:
    """Read a cache through. Raises one InputError with its problems."""
    findings = Findings()
    index = RecordIndex(findings)
    for line, record in read_records(file, findings):
        if index.add(line, record):
            for key in ("meta", "answer", "raw_answer"):
                if found := flaw(record.get(key)):
                    findings.add(line, f'"{key}" {found}.')
    findings.raise_problems("The cache")
    positions = index.positions()
    if not len(positions):
        raise InputError(NO_ANSWERS)
    return Survey(index.source(), int(positions.max()) + 1, positions)


def cache_rows(file: BinaryIO, survey: Survey) -> Iterator[CacheRow]:
    """Yield the rows of a surveyed file, in order of position."""
    scorers = {qid: Scorer(question) for qid, question in survey.source.questions.items()}
    for position, lines in groupby(_in_row_order(file, survey.positions), itemgetter(0)):
        records = [parse_line(line) for _, line in lines]
        cells = {record["id"]: _cell(record, scorers[record["id"]]) for record in records}
        first = records[0]
        yield CacheRow(int(position), state_hash_of(first), count_in(first, "state_chars"), meta_of(first), cells)


def _in_row_order(file: BinaryIO, positions: Ints) -> Iterator[tuple[int, str]]:
    lines = (line for _, line in cache_lines(file))
    if (np.diff(positions) >= 0).all():
        yield from zip(positions, lines, strict=True)
        return
    # The lines were sorted or shuffled. A spool can be read in any order, which a gzip file cannot.
    spool = Spool()
    for line in lines:
        spool.append(line)
    yield from ((positions[index], spool[index]) for index in np.argsort(positions, kind="stable"))


def _cell(record: Record, scorer: Scorer) -> CacheCell:
    answer = record.get("raw_answer") if record.get("answer") is None else record["answer"]
    error = record.get("error")
    return CacheCell(
        gold=scorer.golds[scorer.gold_index(record["gold"])],
        answer=answer,
        error="".join(char if char.isprintable() else " " for char in str(error)[:500]) if error else None,
        call=name_in(record, "call") if answer is None else call_of(record),
        input_tokens=count_in(record, "input_tokens"),
        answered_by=name_in(record, "answered_by"),
        seconds=seconds_of(record),
        request_id=name_in(record, "request_id"),
    )
