"""From the upload page's choices to a mapping, and what the file's first rows look like under it."""

import json
from collections import abc
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, BinaryIO

from app.kit.inputs import text_of
from jevboard.errors import InputError, Problem
from jevboard.evals.questions import Questions
from jevboard.formats.census import Census
from jevboard.formats.columns import META_PREFIX, column_key, is_bookkeeping
from jevboard.formats.config import Config
from jevboard.formats.draft import draft_questions
from jevboard.formats.hashes import pairing_hash
from jevboard.formats.labeled import DataFile, FilePreview, LabeledRow, Mapping, parse_mapping
from jevboard.formats.labels import Fit
from jevboard.formats.problems import Findings, quoted
from jevboard.formats.rows import first
from jevboard.formats.spelling import Names

Choices = abc.Mapping[str, Any]

SAMPLE_ROWS = 2_000
_SHOWN_PROBLEMS = 10
STATE, META, LABEL, SKIP = "state", "meta", "label", "skip"
FOR = "for:"  # the role of a column that labels a question is this and the question's id


@dataclass(frozen=True)
class ImportOutline:
    """`roles` and `keys` have an item for each column; a key is the name under which a label column is stored.

    `layout` changes with the columns and the questions, so that roles chosen for others are not applied to these.
    While there are `asks` the file cannot be imported. `problems` and `draft` are from the first rows only.
    """

    preview: FilePreview
    mapping: Mapping
    layout: str
    roles: list[str]
    keys: list[str]
    asks: list[str]
    sampled: int = 0
    problems: list[Problem] = field(default_factory=list)
    draft: Config = field(default_factory=lambda: Config({}))


def outline_import(file: BinaryIO, filename: str, questions: Questions | None, choices: Choices) -> ImportOutline:
    given = _layout_mapping(choices)
    data = DataFile(file, questions, given, filename)
    found = data.preview()
    layout = pairing_hash([found.columns, found.sheet, found.header, list(questions or ())])
    settled = found.mapping.model_copy(update={"encoding": given.encoding})
    roles: list[str] = []
    keys = [column_key(name) for name in found.columns]
    if found.needs_columns:
        if text_of(choices, "layout") == layout:
            roles = [text_of(choices, f"role{index}") or SKIP for index in range(len(keys))]
            keys = [text_of(choices, f"key{index}").strip() or key for index, key in enumerate(keys)]
        else:
            roles = _likely_roles(data, found, questions)
        settled = settled.model_copy(update=_columns(roles, keys))
        if asks := _asks(roles, keys):
            return ImportOutline(data.remapped(questions, settled).preview(), settled, layout, roles, keys, asks)
    data = data.remapped(questions, settled)
    rows, problems = _sample(data)
    census = Census.of(rows)
    if questions:
        fit = Fit(census, questions, given.first_level)
        misfits = (Problem(row.line, message) for row in rows for message in fit.misfits(row.labels))
        problems += islice(misfits, _SHOWN_PROBLEMS)
    problems = sorted(problems, key=lambda problem: problem.line or 0)[:_SHOWN_PROBLEMS]
    return ImportOutline(
        data.preview(), settled, layout, roles, keys, data.asks, len(rows), problems, draft_questions(census)
    )


def _layout_mapping(choices: Choices) -> Mapping:
    said: dict[str, Any] = {name: text_of(choices, name) for name in ("sheet", "encoding", "header", "first_level")}
    said = {name: value for name, value in said.items() if value}
    for name in ("header", "first_level"):
        with suppress(KeyError, ValueError):
            said[name] = None if said[name] == "none" else int(said[name])
    return parse_mapping(json.dumps(said))


def _likely_roles(data: DataFile, found: FilePreview, questions: Questions | None) -> list[str]:
    """The reader's own choices; and where it would ask, a guess, since the page shows it."""
    mapping = found.mapping
    roles = dict.fromkeys(found.columns, SKIP) | dict.fromkeys(mapping.meta or (), META)
    ids = Names(questions or ())
    for key, column in (mapping.labels or {}).items():
        roles[column] = LABEL if (qid := ids.find(key)) is None else FOR + qid
    for column in mapping.state or filter(None, [found.likely_state]):
        roles[column] = STATE
    spare = [name for name in found.columns if roles[name] in (LABEL, META) and not name.startswith(META_PREFIX)]
    if questions and len(questions) == len(spare) == 1 and not mapping.labels:
        roles[spare[0]] = FOR + next(iter(questions))
    elif not questions:
        keys = [column_key(name) for name in found.columns]
        rows, _ = _sample(data.remapped(None, Mapping(**_columns(list(roles.values()), keys))))
        census = Census.of(rows)
        askable = set(draft_questions(census).questions)
        if len(rows) == SAMPLE_ROWS:
            # A file that is sorted by a label may show only one of its values so far.
            askable |= {key for key, tally in census.labels.items() if len(tally.counts) == 1}
        drafted = [name for name in spare if column_key(name) in askable]
        labels = [name for name in drafted if not is_bookkeeping(name)] or drafted
        roles |= {name: LABEL if name in (labels or spare) else META for name in spare}
    return list(roles.values())


def _label_keys(roles: list[str], keys: list[str]) -> list[tuple[str, int]]:
    return [
        (key if role == LABEL else role.removeprefix(FOR), number)
        for number, (role, key) in enumerate(zip(roles, keys, strict=True), 1)
        if role == LABEL or role.startswith(FOR)
    ]


def _columns(roles: list[str], keys: list[str]) -> dict[str, Any]:
    numbers = {wanted: [number for number, role in enumerate(roles, 1) if role == wanted] for wanted in (STATE, META)}
    return numbers | {"labels": dict(_label_keys(roles, keys))}


def _asks(roles: list[str], keys: list[str]) -> list[str]:
    labeled = [key for key, _ in _label_keys(roles, keys)]
    asks = [
        f"Two columns hold the labels for {quoted(key)}. Keep one." for key in set(labeled) if labeled.count(key) > 1
    ]
    if STATE not in roles:
        asks.append("Choose the column that holds the state: the text that Jev reads.")
    if not labeled:
        asks.append("Choose at least one column that holds labels: the right answers.")
    return asks


def _sample(data: DataFile) -> tuple[list[LabeledRow], list[Problem]]:
    rows: list[LabeledRow] = []
    findings = Findings()
    with suppress(InputError):
        rows.extend(first(data.rows(findings), SAMPLE_ROWS))
    return rows, findings.problems
