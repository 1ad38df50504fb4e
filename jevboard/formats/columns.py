"""Settling which columns are the state, the labels and the meta."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from statistics import mean

from jevboard.evals.questions import Questions
from jevboard.formats.mapping import Column, Mapping
from jevboard.formats.precedent import Precedent
from jevboard.formats.problems import closest, listed, quoted, suggestion
from jevboard.formats.readers.header import GridRow
from jevboard.formats.spelling import Names, fold, trim

STATE_NAMES = ("state", "text")
LABELS_PREFIX, META_PREFIX = "labels.", "meta."
_BOOKKEEPING = re.compile(
    r"(.*[ _-])?(id|uuid|date|time|timestamp|at|by|url|email)|#|no\.?|index|row|unnamed: 0|created|updated|source|via"
    r"|channel|lang|language|locale|country|region|split|notes?|comments?|author|annotator|labell?er|reviewer|customer"
    r"|origin|platform|state"
    # The same in German, French, Spanish, Portuguese, Italian, Dutch, Polish, Swedish, Russian, Japanese and Chinese.
    r"|(.*[ _-])?(nr\.?|nummer|datum|fecha|data)|quelle|herkunft|kanal|sprache|land|notiz(en)?|kommentar|bemerkung"
    r"|autor|bearbeiter|kunde|origine|provenance|canal|langue|pays|région|commentaires?|auteur|client|fuente|origen"
    r"|idioma|país|región|notas?|comentarios?|cliente|fonte|origem|canale|lingua|paese|bron|kanaal|taal|klant|źródło"
    r"|kanał|język|kraj|källa|språk|источник|канал|язык|страна|ソース|チャネル|言語|来源|渠道|语言"
)
# Values that say how or when a row arrived, in whatever language their column is named.
_ARRIVAL = re.compile(
    r"e?-?mail|courriel|correo|(live ?)?chat|(tele|télé)?(phone|fon|foon|fono)|teléfono|call|web(site|form)?|app|sms"
    r"|form(ular|ulaire)?|portal|api|twitter|facebook|whatsapp|slack|brief|letter|fax"
    r"|\S+@\S+|https?://\S+|\d{4}-\d\d-\d\d\S*|\d\d?[./]\d\d?[./]\d{4}"
)
_STATUS = re.compile(r"new|open(ed)?|reopened|closed|pending|resolved|solved|done|merged|(in)?active|in progress")


@dataclass
class Roles:
    """Columns by their index. While `asks` holds anything, the rest is only a start."""

    state: list[int] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    meta: dict[str, int] = field(default_factory=dict)
    key: int | None = None  # the one that identifies a row, which is among the meta
    asks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def expected_names(questions: Questions | None, mapping: Mapping, precedent: Precedent) -> set[str]:
    """The folded names by which a header row gives itself away."""
    ids = list(questions or ())
    given = (*mapping.columns, mapping.key, *precedent.columns)
    named = [name for name in given if isinstance(name, str) and not name.isdecimal()]
    return {fold(name) for name in (*STATE_NAMES, *named, *ids, *(LABELS_PREFIX + qid for qid in ids))}


def column_names(header: list[str]) -> list[str]:
    """A name for each column that no other has. One with no heading goes by its number."""
    names: dict[str, None] = {}
    for number, heading in enumerate(header, 1):
        name = trim(heading) or str(number)
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)


def is_bookkeeping(heading: str, values: Collection[str] = ()) -> bool:
    """Whether a column of this name, or with these values, usually says where a row came from and is no label."""
    arrivals = bool(values) and all(_ARRIVAL.fullmatch(fold(value)) for value in values)
    return arrivals or _BOOKKEEPING.fullmatch(fold(heading)) is not None


def column_key(name: str) -> str:
    """The label or meta key that a column's cells are stored under."""
    return name.removeprefix(LABELS_PREFIX if name.startswith(LABELS_PREFIX) else META_PREFIX)


def settle(
    header: list[str],
    sample: list[GridRow],
    questions: Questions | None,
    mapping: Mapping,
    precedent: Precedent,
    *,
    by_key: bool = False,
) -> Roles:
    """Give each column its role: first as the mapping says, then as earlier files had it, then by its heading.

    With `by_key`, rows that have a key need no state.
    """
    columns = _Columns(header, sample)
    roles = columns.roles
    roles.state = columns.resolve(mapping.state or [])
    for key, column in (mapping.labels or {}).items():
        for index in columns.resolve([column]):
            roles.labels[key] = index
    roles.meta = {columns.key(index): index for index in columns.resolve(mapping.meta or [])}
    for index in set(roles.state) & set(roles.labels.values()):
        roles.asks.append(f"{quoted(columns.names[index])} is both state and label, so Jev would see the answer.")

    columns.follow(precedent, mapping)
    for index in columns.resolve([] if mapping.key is None else [mapping.key]):
        roles.key = roles.meta[columns.key(index)] = index
        if mapping.labels and index in roles.labels.values():
            roles.asks.append(f"{quoted(columns.names[index])} is both the key and a label. Make it one of them.")
        roles.labels = {key: other for key, other in roles.labels.items() if other != index}
    inherited = len(roles.labels)
    if mapping.labels is None or mapping.meta is None:
        columns.find_labels(questions or {})
    if not roles.state and not (by_key and roles.key is not None):
        columns.find_state()
    rest = {columns.key(index): index for index in columns.free()}
    spare = list(rest)
    if precedent.is_choosy and mapping.meta is None:
        rest = {key: index for key, index in rest.items() if columns.is_meta(index)}
    if not questions and mapping.labels is None and len(roles.labels) == inherited:
        # Which of these are labels shows only when a run brings questions, so each is kept as both.
        roles.labels = {key: index for key, index in rest.items() if not columns.is_meta(index)} | roles.labels
    if mapping.meta is None:
        roles.meta |= rest
    if questions:
        columns.check_labeled(questions, spare, none_meant=mapping.labels == {})
    if mapping.meta is None:
        columns.compare(precedent, [key for key in spare if key not in rest])
    labeled = Names([*roles.labels, *(questions or ())])
    roles.asks += [
        f'"values" names {quoted(qid)}, which is no question and no label.{suggestion(qid, roles.labels)}'
        for qid in mapping.values or ()
        if not labeled.alike(qid)
    ]
    return roles


class _Columns:
    def __init__(self, header: list[str], sample: list[GridRow]) -> None:
        self.header = [trim(heading) for heading in header]
        self.names = column_names(header)
        self.roles = Roles()
        self._sample = sample
        self._left_out: set[int] = set()

    def cells(self, index: int) -> list[str]:
        return [row[index] for _, row in self._sample if row[index].strip()]

    def key(self, index: int) -> str:
        return column_key(self.names[index])

    def is_meta(self, index: int) -> bool:
        return self.header[index].startswith(META_PREFIX)

    def free(self) -> list[int]:
        taken = {*self.roles.state, *self.roles.labels.values(), *self.roles.meta.values(), *self._left_out}
        return [index for index, heading in enumerate(self.header) if heading and index not in taken]

    def resolve(self, columns: list[Column]) -> list[int]:
        names = Names(self.names)
        found = []
        for column in columns:
            spellings = [prefix + column for prefix in ("", LABELS_PREFIX, META_PREFIX) if isinstance(column, str)]
            if name := next(filter(None, map(names.find, spellings)), None):
                found.append(self.names.index(name))
            elif str(column) in map(str, range(1, len(self.names) + 1)):
                found.append(int(column) - 1)
            else:
                self.roles.asks.append(f"There is no column {quoted(column)}.{suggestion(str(column), self.names)}")
        return found

    def follow(self, precedent: Precedent, mapping: Mapping) -> None:
        """Columns that earlier files had too take the same roles, as far as the mapping leaves those open."""
        if not precedent.columns:
            return
        roles, free = self.roles, {self.names[index]: index for index in self.free()}
        precedent = precedent.recognising({name: self.cells(index) for name, index in free.items()})
        names = Names(free)

        def found(wanted: Iterable[str]) -> dict[str, int]:
            return {name: free[here] for name in wanted if (here := names.find(name))}

        if not roles.state:
            roles.state = list((state := found(precedent.state)).values())
            if state and (missing := [name for name in precedent.state if name not in state]):
                roles.asks.append(f'The states so far hold {listed(missing)} too. Add that, or name the "state".')
        if mapping.labels is None:
            roles.labels = {precedent.labels[name]: index for name, index in found(precedent.labels).items()}
        if mapping.meta is None:
            roles.meta = {column_key(name): index for name, index in found(precedent.meta).items()}
        self._left_out = set(found(precedent.columns).values())

    def compare(self, precedent: Precedent, new: list[str]) -> None:
        """Say how the file differs from the earlier ones. `new` are the columns that are left out for being so."""
        roles, keys = self.roles, Names(self.roles.labels)
        missing = [key for key in dict.fromkeys(precedent.labels.values()) if not keys.alike(key)]
        if missing and new and not roles.labels and not roles.asks:
            roles.asks.append(f'Which columns hold the labels for {listed(missing)}? Name them under "labels".')
        elif missing:
            roles.warnings.append(f"No column holds labels for {listed(missing)}, as in the dataset's other rows.")
        had = Names(precedent.labels.values())
        if precedent.is_choosy and (added := [key for key in roles.labels if not had.alike(key)]):
            roles.warnings.append(f"The file adds labels for {listed(added)}, which the dataset did not have.")
        if new:
            roles.warnings.append(
                f"The dataset has no column like {listed(new)}, so that is left out. To keep it, give it a role."
            )

    def find_labels(self, questions: Questions) -> None:
        ids = Names(questions)
        mapped = {ids.find(key) or key for key in self.roles.labels}
        found: dict[str, list[int]] = {}
        for index in self.free():
            heading = self.header[index]
            key = ids.find(heading.removeprefix(LABELS_PREFIX))
            if key is None and heading.startswith(LABELS_PREFIX):
                key = self.key(index)
            if key is not None and key not in mapped:
                found.setdefault(key, []).append(index)
        for key, indexes in found.items():
            self.roles.labels[key] = indexes[0]
            if len(indexes) > 1:
                self.roles.asks.append(
                    f"Which column holds the labels for {quoted(key)}: {listed(self.names[i] for i in indexes)}? "
                    'Name it under "labels" in the mapping.'
                )

    def find_state(self) -> None:
        free = [index for index in self.free() if not self.is_meta(index)]
        found = [index for index in free if fold(self.header[index]) in STATE_NAMES] or free
        if not found and len(self.header) - len(self.roles.labels) == 1:
            found = [index for index in range(len(self.header)) if index not in self.roles.labels.values()]
        if len(found) == 1 and (text := self._text_beside(found[0], free)):
            self.roles.asks.append(
                f"The column {quoted(self.names[found[0]])} looks like a status, and {quoted(text)} like the text that "
                'Jev reads. Name the right one under "state" in the mapping.'
            )
        elif len(found) == 1:
            self.roles.state = found
            if fold(name := self.names[found[0]]) not in STATE_NAMES and is_bookkeeping(name):
                self.roles.warnings.append(
                    f"Jev will read the column {quoted(name)}, since no other is left. Is that the text?"
                )
        else:
            self.roles.asks.append('Which column holds the text that Jev reads? Name it under "state" in the mapping.')

    def _text_beside(self, index: int, free: list[int]) -> str | None:
        """The column with much longer text, if this one holds a few short values, as a ticket's state does."""
        cells = self.cells(index)
        repeats = 2 * len(set(cells)) <= len(cells) or all(_STATUS.fullmatch(fold(cell)) for cell in cells)
        if fold(self.header[index]) != "state" or not cells or not repeats or max(map(len, cells)) > 30:
            return None
        others = {self.names[other]: set(self.cells(other)) for other in free if other != index}
        lengths = {
            name: mean(map(len, values))
            for name, values in others.items()
            if len(values) >= len(set(cells)) and not is_bookkeeping(name, values)
        }
        longest = max(lengths, key=lengths.__getitem__, default=None)
        return longest if longest and lengths[longest] > max(10, 1.5 * mean(map(len, cells))) else None

    def check_labeled(self, questions: Questions, spare: list[str], *, none_meant: bool) -> None:
        """A file may have no labels, if the mapping says so or no column could hold any."""
        slips = [
            f"The column {quoted(name)} matches no question. Did you mean {quoted(qid)}?"
            for qid in questions
            if qid not in self.roles.labels and (name := closest(qid, spare))
        ]
        if self.roles.labels or none_meant or (not slips and all(map(is_bookkeeping, spare))):
            self.roles.warnings += slips
        else:
            ask = f'Which columns hold the labels for {listed(questions)}? Name them under "labels" in the mapping.'
            self.roles.asks += [*slips, ask + ' For texts without labels, give "labels": {}.']
