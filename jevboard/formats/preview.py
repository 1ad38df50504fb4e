"""A look at a file before it is imported: its first rows, and the cells that are no labels."""

from dataclasses import dataclass, field
from itertools import islice

from jevboard.errors import InputError, Problem
from jevboard.formats.headings import LABELS_PREFIX, META_PREFIX, reads_like_text
from jevboard.formats.labeled import DataFile
from jevboard.formats.problems import Findings
from jevboard.formats.rows import LabeledRow, first
from jevboard.formats.spelling import Names
from jevboard.formats.values import LabelCells, OddValue

PREVIEW_ROWS = 10
COUNTED_ROWS = 20_000


@dataclass
class FilePreview:
    """What reading the start of a file showed. While the file has `asks`, only its `warnings` are known."""

    warnings: list[str]
    rows: list[LabeledRow] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)  # among those rows
    values: list[OddValue] = field(default_factory=list)
    partly_counted: bool = False  # True if `values` and the warnings' counts are from the start of the file only


def preview(data: DataFile, most: int = COUNTED_ROWS) -> FilePreview:
    """Read a file's first rows, and look through `most` rows for warnings and for cells that are no labels."""
    if data.asks:
        return FilePreview(data.warnings)
    rows, in_rows = list[LabeledRow](), Findings()
    try:
        rows.extend(first(data.rows(in_rows), PREVIEW_ROWS))
    except InputError as error:
        in_rows.problems = error.problems or [Problem(None, error.detail)]

    findings, cells = Findings(), LabelCells(data.questions, data.values)
    try:
        raw = data.raw_rows(findings)
        for row in islice(raw, most):
            cells.note(row)
            cells.read(row, findings)
        findings.cut_short = next(raw, None) is not None
    except InputError:
        findings.cut_short = True
    values = cells.odd_values(data.given.first_level)
    return FilePreview(data.warnings + findings.warnings, rows, in_rows.problems, values, findings.cut_short)


def likely_text(data: DataFile) -> str | None:
    """Name the longest text among the columns that neither earlier files nor the questions gave another role."""
    known, prefixes = Names([*data.earlier.columns, *data.questions]), (LABELS_PREFIX, META_PREFIX)
    columns = {
        name: data.columns.cells(index)
        for index, name in enumerate(data.columns.names)
        if index not in data.roles.hidden and not known.alike(name) and not name.startswith(prefixes)
    }
    texts = [name for name, cells in columns.items() if reads_like_text(name, cells)]
    return max(texts, key=lambda name: sum(map(len, columns[name])), default=None)
