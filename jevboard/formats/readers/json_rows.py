"""JSON objects as rows: in jev-eval's own shape, or else as a table whose columns are their keys."""

import re
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO

from jevboard.errors import InputError
from jevboard.formats.columns import LABELS_PREFIX, META_PREFIX
from jevboard.formats.limits import MAX_COLUMNS, MAX_ROWS
from jevboard.formats.mapping import Mapping
from jevboard.formats.problems import Findings, quoted, refusal
from jevboard.formats.readers.header import SAMPLE_ROWS
from jevboard.formats.readers.json_records import line_records, spread_records
from jevboard.formats.readers.layout import NO_ROWS, ROW_KEYS, Cells, Layout, Records, check_width
from jevboard.formats.text import open_text


def open_json(file: BinaryIO, encoding: str, head: str, mapping: Mapping) -> Layout:
    spread = bool(re.match(r"\[|\{[ \t]*[\r\n]", head))

    def records(findings: Findings) -> Records:
        with open_text(file, encoding) as text:
            yield from (spread_records if spread else line_records)(text, findings)

    def cells(findings: Findings) -> Cells:
        for line, record in records(findings):
            flat = _flattened(record)
            yield line, [flat.get(key) for key in header]

    findings = Findings()
    sample: list[dict[str, Any]] = []
    try:
        sample.extend(record for _, record in islice(records(findings), SAMPLE_ROWS))
    except InputError:
        if not sample:  # otherwise it comes up again, with the rest, when the rows are read
            raise
    if not sample:
        findings.raise_problems("The file")
        raise refusal(NO_ROWS)
    _check_not_wrapped(sample)
    as_specified = not mapping.columns and any(map(_is_specified, sample))
    keys = dict.fromkeys(key for record in sample for key in _flattened(record))
    if not as_specified and len(sample) == SAMPLE_ROWS:
        # A key may first appear on the last line.
        with suppress(InputError):
            for _, record in islice(records(Findings()), MAX_ROWS):
                keys.update(_flattened(record))
                if len(keys) > MAX_COLUMNS:
                    break
    header = list(keys)
    check_width(len(header), None)
    return Layout("json" if spread else "jsonl", header, cells, records if as_specified else None, encoding)


def _is_specified(record: dict[str, Any]) -> bool:
    return "state" in record and type(record.get("labels")) is dict


def _check_not_wrapped(sample: list[dict[str, Any]]) -> None:
    """An export such as {"data": [...]} would otherwise be read as one row with all the others as its state."""
    if len(sample) == 1 and not ROW_KEYS & sample[0].keys():
        for key, value in sample[0].items():
            if isinstance(value, list) and value and isinstance(value[0], dict):
                raise refusal(f"The rows seem to be inside {quoted(key)}. Save that array alone as the file.")


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    for key, prefix in (("labels", LABELS_PREFIX), ("meta", META_PREFIX)):
        if type(record.get(key)) is dict:
            record = record | {prefix + name: value for name, value in record[key].items()}
            del record[key]
    return record
