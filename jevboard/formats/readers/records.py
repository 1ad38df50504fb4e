"""Records as rows: in jev-eval's own shape, or else as a table whose columns are their keys."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol

from jevboard.errors import InputError
from jevboard.formats.headings import LABELS_PREFIX, META_PREFIX
from jevboard.formats.limits import MAX_COLUMNS, MAX_ROWS
from jevboard.formats.mapping import Mapping
from jevboard.formats.problems import Findings, listed, quoted, refusal
from jevboard.formats.readers import argilla, label_studio
from jevboard.formats.readers.header import SAMPLE_ROWS
from jevboard.formats.readers.layout import NO_ROWS, ROW_KEYS, Cells, Layout, Records, check_width
from jevboard.formats.rows import LabeledRow, checked_row

Reader = Callable[[Findings], Records]


class Tool(Protocol):
    """A module for a labeling tool, whose export keeps a row's labels apart from its text."""

    NAME: str

    def recognises(self, record: dict[str, Any], /) -> bool: ...

    def columns(self, record: dict[str, Any], line: int, findings: Findings, /) -> dict[str, Any]: ...


_TOOLS: list[Tool] = [label_studio, argilla]


def tool_of(record: dict[str, Any]) -> Tool | None:
    return None if has_jev_eval_shape(record) else next((tool for tool in _TOOLS if tool.recognises(record)), None)


def has_jev_eval_shape(record: dict[str, Any]) -> bool:
    return "state" in record and type(record.get("labels")) is dict


def record_layout(
    kind: str,
    records: Reader,
    mapping: Mapping,
    exceeds: Callable[[int], bool],
    *,
    uniform: bool = False,
    converted: bool = False,
) -> Layout:
    """Lay records out as a table.

    With `uniform`, the first records are known to have every key. Records are `converted` if they come from another
    tool's module.
    """

    def cells(findings: Findings) -> Cells:
        for line, record in records(findings):
            flat = _flattened(record) if "labels" in record or "meta" in record else record
            yield line, list(map(flat.get, header))

    findings = Findings()
    keys: dict[str, Any] = {}
    sampled, as_jev_eval, tool = 0, False, None
    try:
        for sampled, (line, record) in enumerate(records(findings), 1):
            if not converted and (tool := tool_of(record)):
                break
            keys.update(dict.fromkeys(_flattened(record)))
            check_width(len(keys), line)
            as_jev_eval = as_jev_eval or (not mapping.columns and has_jev_eval_shape(record))
            if sampled == SAMPLE_ROWS:
                break
    except InputError:
        if not sampled or len(keys) > MAX_COLUMNS:  # otherwise it comes up again, with the rest, when the rows are read
            raise
    if not sampled:
        findings.raise_problems("The file")
        raise refusal(NO_ROWS)
    if tool:
        return record_layout(kind, _exported(records, tool), mapping, exceeds, converted=True)
    if not (as_jev_eval or uniform) and sampled == SAMPLE_ROWS and not exceeds(MAX_ROWS):
        # A key may first appear on the last line.
        with suppress(InputError):
            for _, record in records(Findings()):
                if not record.keys() <= keys.keys() or "labels" in record or "meta" in record:
                    keys.update(dict.fromkeys(_flattened(record)))
                    if len(keys) > MAX_COLUMNS:
                        break
    header = list(keys)
    check_width(len(header), None)
    return Layout(kind, header, cells, records if as_jev_eval else None, exceeds=exceeds)


def argilla_layout(table: Layout, mapping: Mapping) -> Layout:
    """Read a table that holds Argilla's records as those records."""

    def records(findings: Findings) -> Records:
        for line, cells in table.cells(findings):
            try:
                yield line, argilla.record_in(table.header, cells)
            except ValueError:
                findings.add(line, "A list or object in the row is cut off or too long. Export the records as Parquet.")

    layout = record_layout(table.format, _exported(records, argilla), mapping, table.exceeds, converted=True)
    return replace(table, header=layout.header, cells=layout.cells, unknown={})


def _exported(records: Reader, tool: Tool) -> Reader:
    def converted(findings: Findings) -> Records:
        for line, record in records(findings):
            try:
                columns = tool.columns(record, line, findings)
            except (AttributeError, KeyError, TypeError):
                findings.add(line, f"The row is not as {tool.NAME} exports it. Export the file again.")
            else:
                yield line, columns

    return converted


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    for key, prefix in (("labels", LABELS_PREFIX), ("meta", META_PREFIX)):
        if type(record.get(key)) is dict:
            record = record | {prefix + name: value for name, value in record[key].items()}
            del record[key]
    return record


def jev_eval_rows(records: Reader, key: str | None, findings: Findings) -> Iterator[LabeledRow | None]:
    """Yield rows in jev-eval's shape, or None for each problem. A `key` that stands beside the meta moves into it."""
    for line, record in records(findings):
        if key in record and key not in ROW_KEYS and type(own := record.get("meta") or {}) is dict:
            record["meta"] = own | {key: record.pop(key)}
        labels, meta = record.get("labels"), record.get("meta")
        if not record.keys() <= ROW_KEYS:
            others = [name for name in record if name not in ROW_KEYS]
            if missing := [part for part in ("state", "labels") if part not in record]:
                findings.add(line, f"The row has {listed(others)} but no {quoted(missing[0])}, as the others have.")
                continue
            for name in map(quoted, others):
                findings.warn(f'{name} is left out; to keep it as a field, write "meta": {{{name}: …}}', line)
        if labels is not None and type(labels) is not dict:
            findings.add(line, f'"labels" must name each question, as in {{"team": "tech"}}, not be {quoted(labels)}.')
        elif meta is not None and type(meta) is not dict:
            findings.add(line, f'"meta" must name each field, as in {{"source": "chat"}}, not be {quoted(meta)}.')
        else:
            yield checked_row(record.get("state"), labels or {}, meta or {}, line, findings)
