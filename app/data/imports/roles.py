"""The role of each column on the upload page: what is likely, and what the user has made of that."""

from collections import abc
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from app.core.kit.inputs import text_of
from jevboard.errors import InputError
from jevboard.evals.questions import Questions
from jevboard.formats import spelling
from jevboard.formats.census import Census
from jevboard.formats.draft import draft_questions
from jevboard.formats.headings import (
    INPUT_NAMES,
    LABEL_HOLDERS,
    META_PREFIX,
    STATE_NAMES,
    holds_ids,
    is_bookkeeping,
    is_id,
)
from jevboard.formats.labeled import DataFile
from jevboard.formats.labels import Fit
from jevboard.formats.mapping import Column, Mapping
from jevboard.formats.preview import PREVIEW_ROWS, likely_text
from jevboard.formats.problems import Findings, closest, quoted
from jevboard.formats.rows import LabeledRow, first
from jevboard.formats.spelling import Names, fold

Choices = abc.Mapping[str, Any]

SAMPLE_ROWS = 2_000
STATE, META, LABEL, TAGS, SKIP, KEY = "state", "meta", "label", "tags", "skip", "key"
FOR = "for:"  # the role of a column that labels a question is this and the question's id


@dataclass(frozen=True)
class ColumnRole:
    """A column's role, which is our guess unless `chosen`. A LABEL or TAGS is stored under `key`."""

    role: str
    key: str
    chosen: bool = False

    @property
    def label_key(self) -> str | None:
        if self.role in (LABEL, TAGS):
            return self.key
        return self.role.removeprefix(FOR) if self.role.startswith(FOR) else None

    def under(self, ids: Names) -> "ColumnRole":
        """Give the role under other questions. A label stays one, for the question of its name if there is one."""
        if (key := self.label_key) is None or self.role == TAGS:
            return self
        return replace(self, role=LABEL, key=key) if (qid := ids.find(key)) is None else replace(self, role=FOR + qid)


def likely_roles(data: DataFile, *, guess: bool) -> list[ColumnRole]:
    """Give each column the role that the reader chose. Where it would ask, guess, since the page shows it.

    With `guess`, the spare columns that look like labels become labels if there are no questions to tell by.
    """
    mapping, questions, columns, ids = data.mapping(), data.questions, data.columns, Names(data.questions)
    roles = {
        name: ColumnRole(META if name in (mapping.meta or ()) else SKIP, key)
        for name, key in zip(columns.names, columns.keys, strict=True)
    }
    for key, column in (mapping.labels or {}).items():
        if key in (mapping.tags or ()):
            roles[str(column)] = ColumnRole(TAGS, key)
        # A spare column that is kept as both is meta, once there are questions and none is about it.
        elif not questions or ids.find(key) or roles[str(column)].role != META:
            roles[str(column)] = ColumnRole(LABEL, key).under(ids)
    if mapping.key is not None:
        roles[str(mapping.key)] = replace(roles[str(mapping.key)], role=KEY)
    text = likely_text(data) if mapping.key is None else None
    for column in mapping.state or ([text] if text else []):
        roles[str(column)] = replace(roles[str(column)], role=STATE)
    spare = [name for name, one in roles.items() if one.role in (LABEL, META) and not name.startswith(META_PREFIX)]
    cells = {name: list(filter(None, _shown_cells(data, index))) for index, name in enumerate(columns.names)}
    # Those that the reader is sure of are not among its meta too.
    sure = [name for name in spare if name not in (mapping.meta or ())]
    likely = [name for name in spare if not is_bookkeeping(name) and not holds_ids(cells[name])]
    changes = {}
    if questions and len(questions) == len(likely) == 1 and not mapping.labels:
        if _may_answer(likely[0], cells[likely[0]], questions):
            changes[likely[0]] = FOR + next(iter(questions))
    elif guess and not questions:
        rows = sample_under(list(roles.values()), data)
        keys = draftable_keys(Census.of(rows), cut_short=len(rows) == SAMPLE_ROWS)
        labels = [name for name in spare if roles[name].key in keys or name in sure]
        labels = labels or ([] if mapping.tags else likely)
        changes = {name: LABEL if name in labels else META for name in spare}
    likeliest = [replace(one, role=changes.get(name, one.role)) for name, one in roles.items()]
    for index, group in data.roles.repeated.items():
        for other in group[1:]:
            likeliest[other] = replace(likeliest[other], role=likeliest[index].role)
    return likeliest


def _shown_cells(data: DataFile, index: int) -> list[str]:
    return [row[index] for _, row in data.columns.sample[:PREVIEW_ROWS]]


def _may_answer(heading: str, cells: list[str], questions: Questions) -> bool:
    """Tell whether a column may label the only question: its name says so, or some cells are answers or numbers."""
    [qid] = questions
    fit = Fit(Census.of(LabeledRow("", {qid: cell}) for cell in cells), questions)
    numbered = any(spelling.number_of(cell) is not None for cell in cells)
    return fold(heading) in LABEL_HOLDERS or closest(heading, [qid]) is not None or numbered or any(fit.counts[qid])


def likely_key(data: DataFile) -> str | None:
    """Guess the key of a file with no state: an id, or else a column of the dataset's meta with no value twice."""
    states, meta = Names([*STATE_NAMES, *INPUT_NAMES, *data.earlier.state]), Names(data.earlier.meta)
    if any(
        states.alike(name.rpartition(".")[2]) or states.alike(name) for name in map(str, data.mapping().state or ())
    ):
        return None
    merits = {
        name: (bool(meta.alike(name) or meta.alike(key)), is_id(name))
        for index, (name, key) in enumerate(zip(data.columns.names, data.columns.keys, strict=True))
        if len(set(cells := _shown_cells(data, index))) == len(cells)
    }
    return max((name for name in merits if any(merits[name])), key=merits.__getitem__, default=None)


def draftable_keys(census: Census, *, cut_short: bool = False) -> set[str]:
    """Find the keys that a question can be drafted for, without those that say where a row came from."""
    askable = set(draft_questions(census, doubting=False).questions)
    if cut_short:  # a file that is sorted by a label may show only one of its values so far
        askable |= {key for key, counts in census.labels.items() if len(counts.counts) == 1}
    values = {key: [spelling.text_of(value) for value, _ in counts.items()] for key, counts in census.labels.items()}
    unique = {key for key, counts in census.labels.items() if len(counts.counts) == counts.total}
    askable -= {key for key in unique if holds_ids(values[key])}
    return {key for key in askable if not is_bookkeeping(key, values.get(key, ()))}


def chosen_roles(likely: list[ColumnRole], questions: Questions | None, choices: Choices) -> list[ColumnRole]:
    """Read the roles that the page showed. A mere guess gives way where these questions make a label of it."""
    ids, roles = Names(questions or ()), []
    for index, guess in enumerate(likely):
        role, key = text_of(choices, f"role{index}") or SKIP, text_of(choices, f"key{index}").strip() or guess.key
        shown = ColumnRole(role, key, chosen=role != text_of(choices, f"guess{index}"))
        roles.append(guess if role == META and not shown.chosen and guess.label_key else shown.under(ids))
    return roles


def mapping_parts(roles: list[ColumnRole], data: DataFile) -> dict[str, Any]:
    """Give the roles as parts of a mapping. Columns with one heading and one role go by that name, as one list."""
    columns: dict[Column, ColumnRole] = dict(enumerate(roles, 1))
    for index, group in data.roles.repeated.items():
        if {roles[other].role for other in group} in ({STATE}, {META}, {TAGS}):
            joined = {other + 1 for other in group[1:]}
            columns = {
                data.columns.names[index] if column == index + 1 else column: one
                for column, one in columns.items()
                if column not in joined
            }
    parts = {wanted: [column for column, one in columns.items() if one.role == wanted] for wanted in (STATE, META)}
    return parts | {
        "labels": {one.label_key: column for column, one in columns.items() if one.label_key is not None},
        "tags": {one.key: None for one in columns.values() if one.role == TAGS},
        "key": next((column for column, one in columns.items() if one.role == KEY), None),
    }


def asks_of(roles: list[ColumnRole], data: DataFile, *, by_key: bool) -> list[str]:
    # Drafted ids that differ only in letter case would become one question.
    labeled = [fold(key) if one.role == LABEL else key for one in roles if (key := one.label_key) is not None]
    twice = [key for key in dict.fromkeys(labeled) if labeled.count(key) > 1]
    asks = [f"Two columns hold the labels for {quoted(key)}. Keep one, or give it another id." for key in twice]
    for index, group in data.roles.repeated.items():
        if 0 < sum(roles[other].role == TAGS for other in group) < len(group):  # or a listed tag would count as a no
            asks.append(f"The columns named {quoted(data.columns.names[index])} are one list. Make all of them Tags.")
    if (keys := sum(one.role == KEY for one in roles)) > 1:
        asks.append("Two columns are the key. Keep one.")
    if not (by_key and keys) and not any(one.role == STATE for one in roles):
        key = "the key that identifies a row, or " * by_key
        asks.append(f"Choose the column that holds {key}the text that Jev reads.")
    return asks


def sample(data: DataFile, findings: Findings | None = None) -> list[LabeledRow]:
    """Read the first rows that can be read. Their problems go to `findings`."""
    rows: list[LabeledRow] = []
    with suppress(InputError):
        rows.extend(first(data.rows(findings), SAMPLE_ROWS))
    return rows


def sample_under(roles: list[ColumnRole], data: DataFile) -> list[LabeledRow]:
    """Read the first rows with these roles, and no questions."""
    return sample(data.remapped(None, Mapping(**mapping_parts(roles, data))))
