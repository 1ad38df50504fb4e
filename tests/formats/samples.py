"""Three tickets, their questions, and ways to save and read them."""

import csv
import io
import json
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
import pyarrow.parquet
import pytest

from jevboard.errors import InputError
from jevboard.formats.checked import check_file
from jevboard.formats.labeled import DataFile
from jevboard.formats.mapping import Mapping
from jevboard.formats.rows import LabeledRow

QUESTIONS = {
    "team": {"type": "choice", "instructions": "Who?", "criteria": {"tech": "bugs", "billing": "bills", "sales": None}},
    "urgent": {"type": "noul", "instructions": "Now?"},
    "mood": {"type": "score", "instructions": "Mood?", "criteria": ["negative", "neutral", "positive"]},
}
ROWS = [
    LabeledRow('Écran noir; "code 7", again', {"team": "tech", "urgent": True, "mood": "negative"}, {"via": "mail"}),
    LabeledRow(" Paid 20 € twice,\nsorry ", {"team": "billing", "urgent": False, "mood": "neutral"}, {"via": "chat"}),
    LabeledRow("007", {"team": "sales", "mood": "positive"}, {"via": "mail"}),
]
RECORDS = [{"state": row.state, "labels": row.labels, "meta": row.meta} for row in ROWS]
HEADER = ["text", "team", "urgent", "mood", "via"]
XLS = Path(__file__).with_name("tickets.xls")  # the header and the table, as Excel 97 saves them


def table(yes="true", no="false"):
    spelling = {True: yes, False: no, None: ""}
    return [
        [r.state, r.labels["team"], spelling[r.labels.get("urgent")], r.labels["mood"], r.meta["via"]] for r in ROWS
    ]


def as_jsonl(records, end="\n"):
    return "".join(json.dumps(record, ensure_ascii=False) + end for record in records).encode()


def as_csv(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def as_xlsx(edit=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def with_sheet(workbook, rows, shared="text"):
    """The workbook with this XML in place of its first sheet's rows, and one shared string."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for name in set(old.namelist()) - {"xl/sharedStrings.xml"}:
            part = old.read(name)
            if name.endswith("sheet1.xml"):
                part = part[: part.index(b"<sheetData>") + 11] + rows + part[part.index(b"</sheetData>") :]
            new.writestr(name, part)
        new.writestr("xl/sharedStrings.xml", f"<sst><si><t>{shared}</t></si></sst>")
    return file.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def as_parquet(columns, features=None, **options):
    made, file = pyarrow.table(columns), io.BytesIO()
    if features:
        made = made.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    pyarrow.parquet.write_table(made, file, **options)
    return file.getvalue()


def as_ods(rows, last_repeated=1):
    def cell(text):
        spaced = escape(text).replace(" ", "<text:s/>")
        paragraphs = "".join(f"<text:p>{line}</text:p>" for line in spaced.split("\n"))
        return f'<table:table-cell office:value-type="string">{paragraphs}</table:table-cell>'

    body = "".join(
        f'<table:table-row table:number-rows-repeated="{last_repeated if row is rows[-1] else 1}">'
        f"{''.join(map(cell, row))}</table:table-row>"
        for row in rows
    )
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    content = (
        f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="Rows">{body}'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def opened(data, questions=QUESTIONS, earlier=None, **mapping):
    return DataFile(io.BytesIO(data), questions, Mapping(**mapping), earlier=earlier)


def check(data, questions=QUESTIONS, **mapping):
    return check_file(opened(data, questions, **mapping))


def load(data, questions=QUESTIONS, **mapping):
    return list(check(data, questions, **mapping).rows())


def refused(data, questions=QUESTIONS, **mapping):
    with pytest.raises(InputError) as caught:
        check(data, questions, **mapping)
    return caught.value


def lines(error):
    return [problem.line for problem in error.problems]
