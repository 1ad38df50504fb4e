"""JSON objects as rows: in jev-eval's own shape, or else as a table whose columns are their keys."""

import re
from contextlib import suppress
from typing import Any, BinaryIO

from jevboard.errors import InputError
from jevboard.formats.columns import LABELS_PREFIX, META_PREFIX
from jevboard.formats.limits import MAX_COLUMNS, MAX_ROWS
from jevboard.formats.mapping import Mapping
from jevboard.formats.problems import Findings, quoted, refusal
from jevboard.formats.readers.header import SAMPLE_ROWS
from jevboard.formats.readers.json_records import count_objects, line_records, spread_records
from jevboard.formats.readers.layout import NO_ROWS, ROW_KEYS, Cells, Layout, Records, check_width
from jevboard.formats.text import count_bytes, open_text


def open_json(file: BinaryIO, encoding: str, head: str, mapping: Mapping) -> Layout:
    spread = bool(re.match(r"\[|\{[ \t]*[\r\n]", head))

    def records(findings: Findings) -> Records:
        with open_text(file, encoding) as text:
            yield from (spread_records if spread else line_records)(text, findings)

    def cells(findings: Findings) -> Cells:
        for line, record in records(findings):
            flat = _flattened(record)
            yield line, [flat.get(key) for key in header]

    def exceeds(rows: int) -> bool:
        if count_bytes(file, b"{") <= rows:
            return False
        with open_text(file, encoding) as text:
            return count_objects(text) > rows

    findings = Findings()
    keys: dict[str, None] = {}
    sampled, as_specified, wrapper = 0, False, None
    try:
        for sampled, (line, record) in enumerate(records(findings), 1):
            keys.update(dict.fromkeys(_flattened(record)))
            check_width(len(keys), line)
            wrapper = _wrapper_of(record) if sampled == 1 else None
            as_specified = as_specified or (not mapping.columns and _is_specified(record))
            if sampled == SAMPLE_ROWS:
                break
    except InputError:
        if not sampled or len(keys) > MAX_COLUMNS:  # otherwise it comes up again, with the rest, when the rows are read
            raise
    if not sampled:
        findings.raise_problems("The file")
        raise refusal(NO_ROWS)
    if wrapper is not None:
        raise refusal(f"The rows seem to be inside {quoted(wrapper)}. Save that array alone as the file.")
    if not as_specified and sampled == SAMPLE_ROWS and not exceeds(MAX_ROWS):
        # A key may first appear on the last line.
        with suppress(InputError):
            for _, record in records(Findings()):
                keys.update(dict.fromkeys(_flattened(record)))
                if len(keys) > MAX_COLUMNS:
                    break
    header = list(keys)
    check_width(len(header), None)
    kind = "json" if spread else "jsonl"
    return Layout(kind, header, cells, records if as_specified else None, encoding, exceeds=exceeds)


def _is_specified(record: dict[str, Any]) -> bool:
    return "state" in record and type(record.get("labels")) is dict


def _wrapper_of(record: dict[str, Any]) -> str | None:
    """An export such as {"data": [...]} would otherwise be read as one row with all the others as its state."""
    lists = (key for key, value in record.items() if isinstance(value, list) and value and isinstance(value[0], dict))
    return None if ROW_KEYS & record.keys() else next(lists, None)


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    for key, prefix in (("labels", LABELS_PREFIX), ("meta", META_PREFIX)):
        if type(record.get(key)) is dict:
            record = record | {prefix + name: value for name, value in record[key].items()}
            del record[key]
    return record
