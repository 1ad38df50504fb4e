"""From the upload page's choices to a mapping, and what the file's first rows look like under it."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, BinaryIO

from app.core.db.tables.projects import QuestionSet
from app.core.kit.inputs import text_of
from app.data.imports.numbers import NumberedLabel, asks_about_numbers, class_names, numbered_labels, scales_among
from app.data.imports.roles import (
    LABEL,
    STATE,
    TAGS,
    Choices,
    ColumnRole,
    asks_of,
    chosen_roles,
    draftable_keys,
    likely_key,
    likely_roles,
    mapping_parts,
    sample,
    sample_under,
)
from app.data.imports.tags import TagChoices, with_chosen_tags
from app.data.imports.values import ValueChoice, asks_about, chosen_values, value_choices
from jevboard.errors import InputError, Problem
from jevboard.evals.questions import Questions
from jevboard.formats.census import Census
from jevboard.formats.config import Config
from jevboard.formats.draft import draft_questions
from jevboard.formats.earlier import EarlierMapping
from jevboard.formats.hashes import pairing_hash
from jevboard.formats.labeled import DataFile
from jevboard.formats.labels import Fit
from jevboard.formats.limits import MAX_PROBLEMS, MAX_ROWS
from jevboard.formats.mapping import Mapping, parse_mapping
from jevboard.formats.preview import COUNTED_ROWS, FilePreview, preview
from jevboard.formats.problems import Findings


@dataclass(frozen=True)
class ImportOutline:
    """How the upload page reads a file.

    `roles` has an item for each column, unless the rows are in jev-eval's shape.
    `layout` changes with the columns, so that roles chosen for others are not applied to these.
    While there are `asks` the file cannot be imported. `problems` and `draft` are from the first rows only.
    """

    data: DataFile  # under the mapping that the choices add up to; its file is closed
    preview: FilePreview
    layout: str
    roles: list[ColumnRole]
    asks: list[str]
    sampled: int = 0
    problems: list[Problem] = field(default_factory=list)
    draft: Config = field(default_factory=lambda: Config({}))
    values: list[ValueChoice] = field(default_factory=list)
    numbered: list[NumberedLabel] = field(default_factory=list)
    tags: TagChoices = field(default_factory=lambda: TagChoices([], ""))


def outline_import(
    file: BinaryIO,
    filename: str,
    questions: Questions | None,
    choices: Choices,
    earlier: EarlierMapping,
    *,
    by_key: bool = False,
    drafting: bool = False,
) -> ImportOutline:
    """Read a file's first rows as the choices say. With `by_key`, a key can stand in for the state."""
    given = _layout_mapping(choices)
    data = DataFile(file, questions, given, filename, earlier, by_key=by_key)
    is_table, layout = data.layout.records is None, pairing_hash(data.columns.names)
    if by_key and is_table and (key := likely_key(data)):
        data = data.remapped(questions, given.model_copy(update={"key": key}))
    settled = data.mapping().model_copy(update={"encoding": given.encoding})
    roles: list[ColumnRole] = []
    if is_table:
        roles = likely_roles(data, guess=not earlier.columns)
        if text_of(choices, "layout") == layout:
            roles = chosen_roles(roles, questions, choices)
        settled = settled.model_copy(update=mapping_parts(roles, data))
        if asks := asks_of(roles, data, by_key=by_key):
            data = data.remapped(questions, settled)
            return ImportOutline(data, FilePreview(data.warnings), layout, roles, asks)
    settled = with_chosen_tags(settled, choices, earlier)
    data, most = data.remapped(questions, settled), MAX_ROWS if text_of(choices, "whole") else COUNTED_ROWS
    found = preview(data, most)
    offered = value_choices(found.values, questions, data.values, choices)
    numbered = numbered_labels(found.values, settled, choices) if drafting else []
    values = chosen_values(offered, questions, data.values)
    for key, names in class_names(numbered, choices).items():
        values[key] = values.get(key, {}) | names
    if values:
        settled = settled.model_copy(update={"values": values})
        data = data.remapped(questions, settled)
        found = preview(data, most)
    rows = sample(data, findings := Findings())
    census, problems = Census.of(rows), findings.problems
    if questions:
        open_ended = "choice" if text_of(choices, "add_options") else None
        fit = Fit(census, {qid: one for qid, one in questions.items() if one["type"] != open_ended}, given.first_level)
        misfits = (findings.problem(row.line, message) for row in rows for message in fit.misfits(row.labels))
        problems += islice(misfits, MAX_PROBLEMS)
    problems = sorted(problems, key=lambda problem: problem.line or 0)[:MAX_PROBLEMS]
    draft = Config({}) if questions else draft_questions(census, scales=scales_among(numbered))
    tags = TagChoices(data.tags.columns, settled.empty_tags or "")
    asks = data.asks + asks_about(offered) + asks_about_numbers(numbered) + tags.asks
    # The page asks what the reader only warns of.
    found.warnings = [warning for warning in found.warnings if '"empty_tags"' not in warning]
    return ImportOutline(data, found, layout, roles, asks, len(rows), problems, draft, offered, numbered, tags)


def best_question_set(file: BinaryIO, filename: str, question_sets: list[QuestionSet]) -> QuestionSet | None:
    """Find the question set that the file labels best, if it labels most of one. A shared name is not enough."""
    try:
        census = _every_column(DataFile(file, name=filename))
    except InputError:
        return None
    best, most, label_columns = None, 0, len(draftable_keys(census))
    for question_set in question_sets:
        # Where a Score's numbers start is asked later. Most of them fit either way.
        fit = Fit(census, question_set.questions, first_level=1)
        fitting = {qid for key, qid in fit.keys.items() if 2 * sum(fit.counts[qid]) >= census.labels[key].total}
        enough = 2 * len(fitting) > len(question_set.questions) and (len(fitting) > 1 or label_columns <= 1)
        if enough and len(fitting) > most:
            best, most = question_set, len(fitting)
    return best


def _every_column(data: DataFile) -> Census:
    """Take a census of the first rows, with each column but the state as a label."""
    roles = [] if data.layout.records else likely_roles(data, guess=False)
    named = list(zip(data.columns.names, roles, strict=False))
    inside = tuple(f"{name}." for name, one in named if one.role == STATE)
    roles = [
        one if one.role in (STATE, TAGS) or name.startswith(inside) else ColumnRole(LABEL, one.key)
        for name, one in named
    ]
    return Census.of(sample_under(roles, data))


def _layout_mapping(choices: Choices) -> Mapping:
    said: dict[str, Any] = {
        name: text_of(choices, name) for name in ("sheet", "records", "encoding", "header", "first_level")
    }
    said = {name: value for name, value in said.items() if value}
    for name in ("header", "first_level"):
        with suppress(KeyError, ValueError):
            said[name] = None if said[name] == "none" else int(said[name])
    return parse_mapping(json.dumps(said))
