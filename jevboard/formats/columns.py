"""Settling which columns are the state, the labels and the meta."""

import re
from collections import Counter, abc
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from statistics import mean

from jevboard.evals.questions import Questions
from jevboard.formats.mapping import TO_NAME_LABELS, TO_NAME_THE_TEXT, Column, Mapping
from jevboard.formats.paths import EXPECTED_NAMES, LABEL_HOLDERS, META_HOLDER, InnerColumn
from jevboard.formats.precedent import Precedent
from jevboard.formats.problems import closest, in_a_mapping, listed, quoted, suggestion
from jevboard.formats.readers.header import MESSAGE, GridRow
from jevboard.formats.spelling import Names, fold, trim, yes_no_word

STATE_NAMES = ("state", "text")
INPUT_NAMES = ("input", "inputs")  # the state, where no column has one of the other names
LABELS_PREFIX, META_PREFIX = "labels.", "meta."
_ID = re.compile(r"(?i:(.*[ _.-])?(id|uuid|guid)|#|no\.|index|idx|row|unnamed: 0)|.*[a-z](Id|ID)")
_ID_VALUE = re.compile(r"[a-z]{0,8}[ _#-]?[0-9]{3,}|[a-z]{1,8}[_#-][0-9]+|[0-9a-f-]{16,}")
_PREDICTED = re.compile(r"(.*[ _.-])?(output|pred|predicted|predictions?|suggestions?|model|llm|scores?)([ _.-].*)?")
_BOOKKEEPING = re.compile(
    r"(.*[ _-])?(date|time|timestamp|at|by|url|email|predictions?|suggestions?)|no|created|updated|source|via"
    r"|channel|lang|language|locale|country|region|split|notes?|comments?|author|annotator|labell?er|reviewer|customer"
    r"|origin|platform|state|(.*[ _-])?(phone|mobile|tier|plan|segment|company|account)|city|browser|device|os|version"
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
_NOTES = re.compile(r"notes?|comments?|notiz(en)?|kommentar|bemerkung|commentaires?|notas?|comentarios?")
_SHORT_CHARS = 30
_STATUS = re.compile(r"new|open(ed)?|reopened|closed|pending|resolved|solved|done|merged|(in)?active|in progress")


@dataclass
class Roles:
    """Columns by their index. While `asks` holds anything, the rest is only a start."""

    state: list[int] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    tags: dict[str, list[str] | None] = field(default_factory=dict)  # the labels that list tags, with those to take
    meta: dict[str, int] = field(default_factory=dict)
    repeated: dict[int, list[int]] = field(default_factory=dict)  # columns that are one list, by the first of them
    key: int | None = None  # the one that identifies a row, which is among the meta
    hidden: set[int] = field(default_factory=set)  # objects whose fields have roles, and the fields of other objects
    asks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def expected_names(questions: Questions | None, mapping: Mapping, precedent: Precedent) -> set[str]:
    """Return the folded names by which a header row can be recognised."""
    ids = list(questions or ())
    given = (*mapping.columns, *(mapping.tags or ()), mapping.key, *precedent.columns)
    named = [name for name in given if isinstance(name, str) and not name.isdecimal()]
    return {fold(name) for name in (*STATE_NAMES, *INPUT_NAMES, *named, *ids, *(LABELS_PREFIX + qid for qid in ids))}


def column_names(header: list[str]) -> list[str]:
    """Give each column a name that no other has. A column with no heading is named by its number."""
    names: dict[str, None] = {}
    for number, heading in enumerate(header, 1):
        name = trim(heading) or str(number)
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)


def is_id(heading: str, values: Collection[str] = ()) -> bool:
    """Say whether a column is named as an identifier. A column of yes and no, such as `has_id`, is not one."""
    answers = bool(values) and all(yes_no_word(value) is not None for value in values)
    return not answers and _ID.fullmatch(trim(heading)) is not None


def holds_ids(values: Collection[str]) -> bool:
    """Say whether cells read like T-101 or a UUID, and no two are the same."""
    return len(set(values)) == len(values) > 1 and all(_ID_VALUE.fullmatch(fold(value)) for value in values)


def is_bookkeeping(heading: str, values: Collection[str] = ()) -> bool:
    """Say whether a column of this name, or with these values, tells where a row came from and is no label."""
    arrivals = bool(values) and all(_ARRIVAL.fullmatch(fold(value)) for value in values)
    return arrivals or is_id(heading, values) or _BOOKKEEPING.fullmatch(fold(heading)) is not None


def reads_like_text(heading: str, values: Collection[str]) -> bool:
    """Say whether a column may be what Jev is to read, and is not empty, numbers, a few short values or bookkeeping."""
    if not any(char.isalpha() for value in values for char in value) or holds_ids(values) or _repeats(values):
        return False
    is_prose = mean(len(value.split()) for value in values) >= 3
    return not is_bookkeeping(heading, values) or (is_prose and _NOTES.fullmatch(fold(heading)) is not None)


def _repeats(values: Collection[str]) -> bool:
    return 2 * len(set(values)) <= len(values) and max(map(len, values), default=0) <= _SHORT_CHARS


def column_key(name: str) -> str:
    """Return the label or meta key that a column's cells are stored under."""
    return name.removeprefix(LABELS_PREFIX if name.startswith(LABELS_PREFIX) else META_PREFIX)


def column_keys(names: list[str], inner: dict[int, InnerColumn]) -> list[str]:
    """Return each column's key. A field of a row's labels or metadata keeps its own name, if no other column has it."""
    keys = list(map(column_key, names))
    holders = LABEL_HOLDERS | {META_HOLDER}
    own = {index: one.path[-1] for index, one in inner.items() if fold(names[one.parent]) in holders}
    times = Counter([*(key for key in keys if fold(key) not in holders), *own.values()])
    return [own[index] if index in own and times[own[index]] == 1 else key for index, key in enumerate(keys)]


def settle(
    header: list[str],
    inner: dict[int, InnerColumn],
    sample: list[GridRow],
    questions: Questions | None,
    mapping: Mapping,
    precedent: Precedent,
    *,
    by_key: bool = False,
) -> Roles:
    """Give each column its role: first as the mapping says, then as earlier files had it, then by its heading.

    With `by_key`, rows that have a key need no state. A mapping whose `state` is empty says that there is none.
    """
    columns = _Columns(header, inner, sample)
    roles = columns.roles
    columns.join_repeated(questions or {}, [*mapping.columns, *(mapping.tags or ()), mapping.key, *precedent.columns])
    roles.state = columns.resolve(mapping.state or [])
    for key, column in (mapping.labels or {}).items():
        for index in columns.resolve([column]):
            roles.labels[key] = index
    columns.take_tags(mapping.tags or {})
    roles.meta = {columns.key(index): index for index in columns.resolve(mapping.meta or [])}
    for index in roles.labels.values():
        if not {index, *columns.above(index)}.isdisjoint(roles.state):
            roles.asks.append(f"{quoted(columns.names[index])} is both text and label, so Jev would see the answer.")

    columns.follow(precedent, mapping)
    for index in columns.resolve([] if mapping.key is None else [mapping.key]):
        roles.key = roles.meta[columns.key(index)] = index
        if mapping.labels and index in roles.labels.values():
            roles.asks.append(f"{quoted(columns.names[index])} is both the key and a label. Make it one of them.")
        roles.labels = {key: other for key, other in roles.labels.items() if other != index}
    inherited = len(roles.labels)
    if mapping.labels is None or mapping.meta is None:
        columns.find_labels(questions or {})
    if mapping.labels is None:
        columns.find_inner_labels(questions or {})
    keyed = by_key and roles.key is not None
    if not roles.state and mapping.state != []:
        columns.find_state(by_name_only=keyed)
    if not roles.state and not keyed:
        roles.asks.append(columns.ask_for_state(by_key=by_key))
    rest = {columns.key(index): index for index in columns.free()}
    spare = list(rest)
    if precedent.left_out and mapping.meta is None:
        rest = {key: index for key, index in rest.items() if columns.is_meta(index)}
    if not questions and mapping.labels is None and len(roles.labels) == inherited:
        # Which of these are labels shows only when a run brings questions, so each is kept as both.
        roles.labels = {key: index for key, index in rest.items() if columns.may_be_label(index)} | roles.labels
    if mapping.meta is None:
        roles.meta |= rest
    if questions:
        columns.check_labeled(questions, spare, none_meant=mapping.labels == {})
    if mapping.meta is None:
        columns.compare(precedent, [key for key in spare if key not in rest])
    roles.hidden = columns.hidden() | {index for group in roles.repeated.values() for index in group[1:]}
    labeled = Names([*roles.labels, *(questions or ())])
    roles.asks += [
        f"Cells are given meanings under {quoted(qid)}, which is no question and no label."
        + suggestion(qid, roles.labels)
        for qid in mapping.values or ()
        if not labeled.alike(qid)
    ]
    return roles


def labels_of_records(names: list[str], mapping: Mapping) -> Roles:
    """Find the labels of rows in jev-eval's shape. Their parts are settled, but for which of those list tags."""
    labels = {column_key(name): index for index, name in enumerate(names) if name.startswith(LABELS_PREFIX)}
    wanted = {column_key(name): tags for name, tags in (mapping.tags or {}).items()}
    asks = [f"There is no label {quoted(key)}.{suggestion(key, labels)}" for key in wanted if key not in labels]
    return Roles(labels=labels, tags={key: tags for key, tags in wanted.items() if key in labels}, asks=asks)


class _Columns:
    def __init__(self, header: list[str], inner: dict[int, InnerColumn], sample: list[GridRow]) -> None:
        self.header = [trim(heading) for heading in header]
        self.names = column_names(header)
        self.roles = Roles()
        self._inner, self._sample, self._keys = inner, sample, column_keys(self.names, inner)
        self._left_out: set[int] = set()
        self._state_doubt = ""

    def cells(self, index: int) -> list[str]:
        return [row[index] for _, row in self._sample if row[index].strip()]

    def key(self, index: int) -> str:
        return self._keys[index]

    def own_name(self, index: int) -> str:
        return self._inner[index].path[-1] if index in self._inner else self.header[index]

    def above(self, index: int) -> Iterator[int]:
        """Yield the columns that hold this one, the nearest first."""
        while index in self._inner:
            yield (index := self._inner[index].parent)

    def may_be_label(self, index: int) -> bool:
        return not self.is_meta(index) and not is_id(self.header[index], self.cells(index))

    def is_meta(self, index: int) -> bool:
        root = self.header[self._inner[index].root] if index in self._inner else ""
        return self.header[index].startswith(META_PREFIX) or fold(root) == META_HOLDER

    def _used(self) -> set[int]:
        return {*self.roles.state, *self.roles.labels.values(), *self.roles.meta.values()}

    def hidden(self) -> set[int]:
        """Return the columns that are not offered.

        An object is one column until one of its fields has a role, and then each of its fields is a column.
        """
        if not self._inner:
            return set()
        used = self._used()
        opened = {parent for index in used for parent in self.above(index)}
        if not self._inner.keys().isdisjoint(self.roles.labels.values()):
            opened |= {one.parent for one in self._inner.values() if fold(self.header[one.parent]) == META_HOLDER}
        shut = {index for index, one in self._inner.items() if one.parent not in opened - used}
        return (opened | shut) - used

    def free(self) -> list[int]:
        taken = self._used() | self._left_out | self.hidden()
        return [index for index, heading in enumerate(self.header) if heading and index not in taken]

    def _free_inside(self) -> list[int]:
        """Return the fields of objects that have no role, whether or not they count as columns yet."""
        taken = self._used() | self._left_out
        return [i for i in self._inner if taken.isdisjoint((i, *self.above(i))) and not self.is_meta(i)]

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

    def join_repeated(self, questions: Questions, named: list[Column | None]) -> None:
        """Make one list of the columns that share a heading, as in Jira's export.

        They stay apart if one of them is `named` by its number, or if the heading is a question's or the state's.
        """
        groups: dict[str, list[int]] = {}
        for index, heading in enumerate(self.header):
            groups.setdefault(heading, []).append(index)
        single, given = Names([*questions, *STATE_NAMES, *INPUT_NAMES]), Names(map(str, named))
        for heading, group in groups.items():
            own_names = [*(str(index + 1) for index in group), *(self.names[index] for index in group[1:])]
            if heading and group[1:] and not single.alike(column_key(heading)) and not any(map(given.alike, own_names)):
                self.roles.repeated[group[0]] = group
                self._left_out.update(group[1:])

    def take_tags(self, tags: dict[str, list[str] | None]) -> None:
        """Mark the labels that list tags. Each is given by its key among the labels, or as a column."""
        roles = self.roles
        for name, wanted in tags.items():
            for index in [roles.labels[name]] if name in roles.labels else self.resolve([name]):
                key = next((key for key, other in roles.labels.items() if other == index), self.key(index))
                roles.labels[key], roles.tags[key] = index, wanted

    def follow(self, precedent: Precedent, mapping: Mapping) -> None:
        """Give columns the roles that they had in earlier files, as far as the mapping leaves those open."""
        if not precedent.columns:
            return
        roles, free = self.roles, {self.names[index]: index for index in (*self.free(), *self._free_inside())}
        names = Names(free)

        def found(wanted: Iterable[str]) -> dict[str, int]:
            return {name: free[here] for name in wanted if (here := names.find(name))}

        if not roles.state and mapping.state != []:
            roles.state = list((state := found(precedent.state)).values())
            if state and (missing := [name for name in precedent.state if name not in state]):
                roles.asks.append(
                    f"The dataset's texts hold {listed(missing)} too. Add that, or choose the columns of the text."
                    + TO_NAME_THE_TEXT
                )
        if mapping.labels is None:
            roles.labels |= {precedent.labels[name]: index for name, index in found(precedent.labels).items()}
        if mapping.meta is None:
            roles.meta = {
                self.key(index) if index in self._inner else column_key(name): index
                for name, index in found(precedent.meta).items()
            }
        self._left_out.update(found(precedent.columns).values())

    def compare(self, precedent: Precedent, new: list[str]) -> None:
        """Say how the file differs from the earlier ones. `new` are the columns that are left out for being so."""
        roles, keys = self.roles, Names(self.roles.labels)
        tags = precedent.tags or {}  # a download has a column for each tag in place of their list
        earlier = {key: [key, *tags.get(key, ())] for key in precedent.labels.values()}
        missing = [key for key, names in earlier.items() if not any(map(keys.alike, names))]
        if missing and new and not roles.labels and not roles.asks:
            roles.asks.append(f"Which columns hold the labels for {listed(missing)}?{TO_NAME_LABELS}")
        elif missing:
            roles.warnings.append(f"No column holds labels for {listed(missing)}, as in the dataset's other rows.")
        had = Names(name for names in earlier.values() for name in names)
        if precedent.left_out and (added := [key for key in roles.labels if not had.alike(key)]):
            roles.warnings.append(f"The file adds labels for {listed(added)}, which the dataset did not have.")
        if new:
            roles.warnings.append(
                f"The dataset has no column like {listed(new)}, so that is left out. To keep it, give it a role."
            )

    def find_labels(self, questions: Questions) -> None:
        ids = Names(questions)
        keys = {}
        for index in (index for index in self.free() if index not in self._inner):
            heading = self.header[index]
            keys[index] = ids.find(heading.removeprefix(LABELS_PREFIX))
            if keys[index] is None and heading.startswith(LABELS_PREFIX):
                keys[index] = self.key(index)
        self._take_labels(keys, ids)

    def find_inner_labels(self, questions: Questions) -> None:
        """Look for labels inside an object that is known to hold them, or inside any object if the file has no other
        labels.

        A model's answer is never searched.
        """
        ids, fields = Names(questions), self._free_inside()
        held = [index for index in fields if fold(self.header[self._inner[index].parent]) in LABEL_HOLDERS]
        if not questions:
            self._take_labels({index: self.own_name(index) for index in held if self.may_be_label(index)}, ids)
            return
        self._take_labels({index: ids.find(self.own_name(index)) for index in held}, ids)
        named = {
            index: key
            for index in fields
            if (key := ids.find(self.own_name(index))) and self._is_outside_state_and_output(index)
        }
        if not self.roles.labels:
            self._take_labels(named, ids)
        self.roles.warnings += [
            f"{quoted(self.names[index])} is not read as a label. If it is one, give it that role.{TO_NAME_LABELS}"
            for index, key in named.items()
            if key not in self.roles.labels
        ]
        expected = [index for index in self.free() if fold(self.header[index]) in EXPECTED_NAMES]
        if len(questions) == 1 and not self.roles.labels:
            self._take_labels(dict.fromkeys(expected, next(iter(questions))), ids)

    def _is_outside_state_and_output(self, index: int) -> bool:
        """Say whether a field is neither in a model's answer nor in what is known to be the state."""
        names = [fold(self.own_name(parent)) for parent in self.above(index)]
        return not any(_PREDICTED.fullmatch(name) or name in (*STATE_NAMES, *INPUT_NAMES) for name in names)

    def _take_labels(self, keys: abc.Mapping[int, str | None], ids: Names) -> None:
        """Give columns the role of labels. `keys` gives the label that each column is named for, if any."""
        mapped = {ids.find(key) or key for key in self.roles.labels}
        found: dict[str, list[int]] = {}
        for index, key in keys.items():
            if key is not None and key not in mapped:
                found.setdefault(key, []).append(index)
        for key, indexes in found.items():
            self.roles.labels[key] = indexes[0]
            if len(indexes) > 1:
                self.roles.asks.append(
                    f"Which column holds the labels for {quoted(key)}: {listed(self.names[i] for i in indexes)}?"
                    + TO_NAME_LABELS
                )

    def find_state(self, *, by_name_only: bool) -> None:
        """Take the column that is named as the state, or else the only one that is left, if it reads like text."""
        free = [index for index in self.free() if not self.is_meta(index)]

        def named(indexes: list[int], names: tuple[str, ...]) -> list[int]:
            return [index for index in indexes if fold(self.own_name(index)) in names]

        inside = (
            [index for index in self._free_inside() if self._is_outside_state_and_output(index)]
            if len(free) > 1
            else []
        )
        own = [index for index in free if index not in self._inner]
        found = named(own, STATE_NAMES) or named(free, INPUT_NAMES) or named(inside, STATE_NAMES)
        messages = named(own, (MESSAGE,))
        # Beside another text, such as a subject, only the user knows which of them Jev is to read.
        if not found and messages and all(map(self._holds_single_words, set(free).difference(messages))):
            free = messages
        left = free or [index for index, heading in enumerate(self.header) if not heading and self.cells(index)]
        if len(candidates := found or ([] if by_name_only else left)) != 1:
            return
        name, cells = self.names[candidates[0]], self.cells(candidates[0])
        if self._sample and not cells:
            self._state_doubt = f"The column {quoted(name)} is empty in the first rows. "
        elif self._sample and not found and not reads_like_text(name, cells):
            self._state_doubt = f"Only the column {quoted(name)} is left, and it does not read like text. "
        elif text := self._text_beside(candidates[0], free):
            self._state_doubt = f"The column {quoted(name)} looks like a status, and {quoted(text)} like the text. "
        else:
            self.roles.state = candidates

    def _holds_single_words(self, index: int) -> bool:
        return all(
            len(cell) <= _SHORT_CHARS and cell.isascii() and len(cell.split()) == 1 for cell in self.cells(index)
        )

    def ask_for_state(self, *, by_key: bool) -> str:
        ask = f"{self._state_doubt}Which column holds the text that Jev reads?{TO_NAME_THE_TEXT}"
        instead = " To match by an id instead, make its column the key." + in_a_mapping({"key": "COLUMN"})
        return ask + instead * by_key

    def _text_beside(self, index: int, free: list[int]) -> str | None:
        """Find a column with much longer text, if this column holds a few short values, as a ticket's status does."""
        cells = self.cells(index)
        repeats = _repeats(cells) or all(_STATUS.fullmatch(fold(cell)) for cell in cells)
        if fold(self.header[index]) != "state" or not cells or not repeats or max(map(len, cells)) > _SHORT_CHARS:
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
        """Check that the file has labels. It may have none if the mapping says so, or if no column could hold any."""
        slips = [
            f"The column {quoted(name)} matches no question. Did you mean {quoted(qid)}?"
            for qid in questions
            if qid not in self.roles.labels and (name := closest(qid, spare))
        ]
        if self.roles.labels or none_meant or (not slips and all(map(is_bookkeeping, spare))):
            self.roles.warnings += slips
        else:
            ask = f"Which columns hold the labels for {listed(questions)}?{TO_NAME_LABELS}"
            self.roles.asks += [*slips, f"{ask} For texts without labels, say so.{in_a_mapping({'labels': {}})}"]
