"""Loading labeled rows, questions and caches from paths."""

import os
import warnings
from collections.abc import Iterable
from typing import Any

from jevboard.errors import InputError
from jevboard.evals.questions import Questions
from jevboard.formats.cache import read_records
from jevboard.formats.cache_records import Record
from jevboard.formats.config import read_config
from jevboard.formats.files import FilePath, reading
from jevboard.formats.hashes import to_json
from jevboard.formats.labeled import DataFile
from jevboard.formats.limits import MAX_CONFIG_BYTES
from jevboard.formats.mapping import parse_mapping
from jevboard.formats.problems import Findings
from jevboard.formats.rows import LabeledRow


def load_rows(
    path: FilePath, *, questions: Questions | None = None, mapping: dict[str, Any] | None = None
) -> list[LabeledRow]:
    """Read the rows of a JSON, JSONL, CSV, workbook or Parquet file, with their labels as they were typed.

    `questions` and `mapping` say which of a table's columns are labels, and which is the state.
    """
    findings, layout = Findings(), parse_mapping(to_json(mapping or {}))
    with reading(path) as file:
        data = DataFile(file, questions, layout, os.fspath(path))
        rows = list(data.rows(findings))
    warn([*data.warnings, *findings.warnings])
    return rows


def load_config(path: FilePath) -> tuple[Questions, str | None]:
    """Read a JSON or YAML config. Return its questions, in the shape that Jev takes, and the model that it names."""
    with reading(path) as file:
        config = read_config(file.read(MAX_CONFIG_BYTES + 1))
    warn(config.warnings)
    return config.questions, config.model


def load_cache(path: FilePath) -> list[Record]:
    """Read the records of a cache, plain or gzip. If the file does not exist, return an empty list."""
    if not os.path.exists(path):
        return []
    findings = Findings()
    with reading(path) as file:
        records = [record for _, record in read_records(file, findings)]
        findings.raise_problems("The cache")
        if not all(isinstance(record, dict) for record in records):
            raise InputError("Each line of a cache is one JSON object.")
    return records


def warn(messages: Iterable[str]) -> None:
    """Warn the caller of the public function that calls this."""
    for message in messages:
        warnings.warn(message, stacklevel=3)
