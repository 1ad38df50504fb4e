"""The items of a Langfuse dataset, as JSON or as a table. An archived item has been withdrawn, and gives no label."""

from dataclasses import replace

from jevboard.formats.headings import EXPECTED_NAMES
from jevboard.formats.problems import Findings
from jevboard.formats.readers.layout import Cells, Layout
from jevboard.formats.spelling import fold


def without_archived(layout: Layout) -> Layout:
    """Empty the expected output of each archived item, if the file has Langfuse's columns."""
    names = list(map(fold, layout.header))
    expected = {index for index, name in enumerate(names) if name in EXPECTED_NAMES}
    if not expected or "status" not in names:
        return layout
    status = names.index("status")

    def cells(findings: Findings) -> Cells:
        for line, row in layout.cells(findings):
            if row[status] == "ARCHIVED":
                findings.count("What is archived gives no label,", line)
                row = [None if index in expected else cell for index, cell in enumerate(row)]
            yield line, row

    return replace(layout, cells=cells)
