"""Parquet, OpenDocument, gzip and zip."""

import datetime
import decimal
import gzip
import io
import sys
import tarfile
import zipfile

import pyarrow
import pytest

from jevboard.formats import limits
from tests.formats.samples import (
    HEADER,
    RECORDS,
    ROWS,
    XLS,
    as_csv,
    as_jsonl,
    as_ods,
    as_parquet,
    as_xlsx,
    lines,
    load,
    refused,
    table,
    zipped,
)

SHEET = as_csv([HEADER, *table()])
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")


def test_one_file_in_gzip_or_zip_is_read_as_it_would_be_alone():
    litter = {"export/": "", "__MACOSX/export/._rows.csv": "x", "export/.DS_Store": "x"}
    for data in gzip.compress(SHEET), gzip.compress(as_jsonl(RECORDS)), zipped(litter | {"export/rows.csv": SHEET}):
        assert load(data) == ROWS
    assert load(zipped({"rows.xlsx": as_xlsx(Rows=[HEADER, *table()])})) == ROWS


def test_an_archive_that_cannot_be_read_is_refused_with_the_cause():
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("rows.csv"))
    for data, cause in [
        (zipped({"ann.jsonl": "", "bob.jsonl": ""}), '"ann.jsonl", "bob.jsonl"'),
        (zipped({"rows.csv": SHEET}, zipfile.ZIP_BZIP2), "other than Deflate"),
        (zipped({"rows.csv": SHEET}, zipfile.ZIP_STORED).replace(b"tech", b"tach"), "damaged"),
        (zipped({f"{n}{'x' * 60_000}": "" for n in range(80)}), "a great many files"),
        (gzip.compress(SHEET)[:-12], "cut off"),
        (gzip.compress(gzip.compress(SHEET)), "compressed twice"),
        (tar.getvalue(), "tar archive"),
    ]:
        assert cause in refused(data).detail


@pytest.mark.slow
def test_the_limit_on_unpacked_size_holds_for_every_container(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100_000)
    text, rows = "x" * 1_000, 200
    long = as_csv([["text", "team"], *[[text, "tech"]] * rows])
    columns = {"text": [text] * rows, "team": ["tech"] * rows}
    parquets = as_parquet(columns), as_parquet(columns, use_dictionary=False)
    for data in gzip.compress(long), zipped({"rows.csv": long}), as_ods([[text]] * rows), *parquets:
        assert len(data) < 20_000
        assert "unpacks to more than" in refused(data).detail
    assert "more text than" in refused(as_ods([["text", "team"], [text, "tech"]], rows)).detail


@pytest.mark.slow
def test_opendocument_and_xls_are_read_like_any_workbook(monkeypatch):
    assert load(XLS.read_bytes()) == ROWS
    assert load(as_ods([["Tickets"], HEADER, *table()])) == ROWS
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 1_000)
    assert "row 901 and column 2" in refused(as_ods([["text", "team"], ["a", "tech"]], 900)).detail


@pytest.mark.slow
def test_a_reader_s_own_failure_is_not_reported_as_damage(monkeypatch, tmp_path):
    far_off = pyarrow.array([2**62], pyarrow.timestamp("us"))
    assert "sound, but Jevboard's reader failed on it (" in refused(as_parquet({"text": ["a"], "at": far_off})).detail
    (tmp_path / "python_calamine.py").write_text("raise ImportError('built for another Python')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "failed on it (ImportError: built for another Python)" in refused(as_ods([HEADER, *table()])).detail


def test_parquet_gives_the_same_rows_with_hugging_face_s_class_names():
    columns = {
        "text": [row.state for row in ROWS],
        "team": [2, 0, 1],
        "urgent": [[1], [0], [-1]],
        "mood": pyarrow.array([row.labels["mood"] for row in ROWS]).dictionary_encode(),
        "via": [row.meta["via"] for row in ROWS],
    }
    features = {
        "team": {"_type": "ClassLabel", "names": ["billing", "sales", "tech"]},
        "urgent": {"_type": "Sequence", "feature": {"_type": "ClassLabel", "names": ["no", "yes"]}},
    }
    assert load(as_parquet(columns, features, row_group_size=2)) == ROWS


@pytest.mark.slow
def test_parquet_holds_structs_and_types_that_json_lacks():
    assert load(as_parquet(pyarrow.Table.from_pylist(RECORDS))) == ROWS
    columns = {
        "text": [b"a"],
        "team": ["tech"],
        "at": pyarrow.array([1_000_000_001], pyarrow.timestamp("ns")),
        "day": [datetime.date(2026, 1, 2)],
        "price": [decimal.Decimal("1.50")],
        "score": [float("nan")],
    }
    [row] = load(as_parquet(columns))
    assert (row.state, row.meta) == ("a", {"at": "1970-01-01T00:00:01", "day": "2026-01-02", "price": "1.50"})


@pytest.mark.slow
def test_a_parquet_file_s_problems_are_named_by_row():
    data = as_parquet({"text": ["a"] * 5_000, "team": ["tech"] * 4_999 + ["legal"]})
    assert lines(refused(data)) == [5_000]
    assert "damaged" in refused(data[:-20]).detail


@on_linux
@pytest.mark.slow
def test_a_parquet_file_that_repeats_a_long_text_is_refused_and_this_process_lives(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONVERTER_BYTES", 2**29)
    repeated = pyarrow.DictionaryArray.from_arrays([0] * 2_000, ["x" * 500_000])
    data = as_parquet({"text": repeated, "team": ["tech"] * 2_000}, store_schema=False, compression="zstd")
    assert len(data) < 10_000
    assert "of memory to read" in refused(data).detail
