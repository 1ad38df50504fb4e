"""Settling which columns are the state, the labels and the meta."""

from collections import abc
from collections.abc import Iterable
from dataclasses import dataclass, field

from jevboard.evals.questions import Questions
from jevboard.formats.columns import Columns
from jevboard.formats.earlier import EarlierMapping
from jevboard.formats.headings import (
    EXPECTED_NAMES,
    INPUT_NAMES,
    LABEL_HOLDERS,
    LABELS_PREFIX,
    META_HOLDER,
    STATE_NAMES,
    column_key,
    is_bookkeeping,
)
from jevboard.formats.mapping import TO_NAME_LABELS, TO_NAME_THE_TEXT, Column, Mapping
from jevboard.formats.problems import closest, in_a_mapping, listed, quoted, suggestion
from jevboard.formats.spelling import Names, fold
from jevboard.formats.text_column import text_column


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

    @property
    def used(self) -> set[int]:
        return {*self.state, *self.labels.values(), *self.meta.values()}


def settle(
    columns: Columns, questions: Questions, mapping: Mapping, earlier: EarlierMapping, *, by_key: bool = False
) -> Roles:
    """Give each column its role: first as the mapping says, then as earlier files had it, then by its heading.

    With `by_key`, rows that have a key need no state. A mapping whose `state` is empty says that there is none.
    """
    if columns.layout.records:
        return _roles_in_jev_eval_shape(columns.names, mapping)
    settling = _Settling(columns, questions, mapping, earlier)
    settling.join_repeated()
    settling.follow_mapping()
    settling.follow_earlier_files()
    settling.take_key()
    inherited = len(settling.roles.labels)
    if mapping.labels is None or mapping.meta is None:
        settling.find_labels()
    if mapping.labels is None:
        settling.find_inner_labels()
    settling.find_state(by_key=by_key)
    settling.take_the_rest(found_labels=len(settling.roles.labels) > inherited)
    return settling.finish()


def _roles_in_jev_eval_shape(names: list[str], mapping: Mapping) -> Roles:
    """Find the labels of rows whose parts are settled, but for which of the labels list tags."""
    labels = {column_key(name): index for index, name in enumerate(names) if name.startswith(LABELS_PREFIX)}
    wanted = {column_key(name): tags for name, tags in (mapping.tags or {}).items()}
    asks = [f"There is no label {quoted(key)}.{suggestion(key, labels)}" for key in wanted if key not in labels]
    return Roles(labels=labels, tags={key: tags for key, tags in wanted.items() if key in labels}, asks=asks)


class _Settling:
    """The steps of `settle`, in their order."""

    def __init__(self, columns: Columns, questions: Questions, mapping: Mapping, earlier: EarlierMapping) -> None:
        self.columns, self.questions, self.mapping, self.earlier = columns, questions, mapping, earlier
        self.roles = Roles()
        self._ids = Names(questions)
        self._left_out: set[int] = set()

    def join_repeated(self) -> None:
        """Make one list of the columns that share a heading, as in Jira's export.

        They stay apart if one of them is named by its number, or if the heading is a question's or the state's.
        """
        groups: dict[str, list[int]] = {}
        for index, heading in enumerate(self.columns.headings):
            groups.setdefault(heading, []).append(index)
        single = Names([*self.questions, *STATE_NAMES, *INPUT_NAMES])
        given = Names(map(str, [*self.mapping.named, *self.earlier.columns]))
        for heading, group in groups.items():
            own_names = [*(str(index + 1) for index in group), *(self.columns.names[index] for index in group[1:])]
            if heading and group[1:] and not single.alike(column_key(heading)) and not any(map(given.alike, own_names)):
                self.roles.repeated[group[0]] = group
                self._left_out.update(group[1:])

    def follow_mapping(self) -> None:
        roles, columns, mapping = self.roles, self.columns, self.mapping
        roles.state = self._resolve(mapping.state or [])
        roles.labels = {key: index for key, one in (mapping.labels or {}).items() for index in self._resolve([one])}
        # A column of tags is given by its key among the labels, or like any other column.
        for name, wanted in (mapping.tags or {}).items():
            for index in [roles.labels[name]] if name in roles.labels else self._resolve([name]):
                key = next((key for key, other in roles.labels.items() if other == index), columns.keys[index])
                roles.labels[key], roles.tags[key] = index, wanted
        roles.meta = {columns.keys[index]: index for index in self._resolve(mapping.meta or [])}
        roles.asks += [
            f"{quoted(columns.names[index])} is both text and label, so Jev would see the answer."
            for index in roles.labels.values()
            if not {index, *columns.above(index)}.isdisjoint(roles.state)
        ]

    def follow_earlier_files(self) -> None:
        """Give columns the roles that they had in earlier files, as far as the mapping leaves those open."""
        roles, columns, mapping, earlier = self.roles, self.columns, self.mapping, self.earlier
        free = {columns.names[index]: index for index in (*self._free(), *self._free_fields())}
        names = Names(free)

        def found(wanted: Iterable[str]) -> dict[str, int]:
            return {name: free[here] for name in wanted if (here := names.find(name))}

        if not roles.state and mapping.state != []:
            roles.state = list((state := found(earlier.state)).values())
            if state and (missing := [name for name in earlier.state if name not in state]):
                ask = f"The dataset's texts hold {listed(missing)} too. Add that, or choose the columns of the text."
                roles.asks.append(ask + TO_NAME_THE_TEXT)
        if mapping.labels is None:
            roles.labels |= {earlier.labels[name]: index for name, index in found(earlier.labels).items()}
        if mapping.meta is None:
            roles.meta = {
                columns.keys[index] if index in columns.inner else column_key(name): index
                for name, index in found(earlier.meta).items()
            }
        self._left_out.update(found(earlier.columns).values())

    def take_key(self) -> None:
        roles, columns = self.roles, self.columns
        for index in self._resolve([] if self.mapping.key is None else [self.mapping.key]):
            roles.key = roles.meta[columns.keys[index]] = index
            keys = {key for key, other in roles.labels.items() if other == index}
            if keys and (self.mapping.labels or not keys.isdisjoint(roles.tags)):
                roles.asks.append(f"{quoted(columns.names[index])} is both the key and a label. Make it one of them.")
            roles.labels = {key: other for key, other in roles.labels.items() if key not in keys}
            roles.tags = {key: wanted for key, wanted in roles.tags.items() if key not in keys}

    def find_labels(self) -> None:
        """Take the columns that are named after a question, or whose prefix says that they are labels."""
        keys = {}
        for index in (index for index in self._free() if index not in self.columns.inner):
            heading = self.columns.headings[index]
            keys[index] = self._ids.find(heading.removeprefix(LABELS_PREFIX))
            if keys[index] is None and heading.startswith(LABELS_PREFIX):
                keys[index] = self.columns.keys[index]
        self._take_labels(keys)

    def find_inner_labels(self) -> None:
        """Look for labels inside an object that is known to hold them, or inside any if the file has no other labels.

        A model's answer is never searched.
        """
        roles, columns, fields = self.roles, self.columns, self._free_fields()
        held = [index for index in fields if columns.is_inside(index, LABEL_HOLDERS)]
        if not self.questions:
            self._take_labels({index: columns.own_name(index) for index in held if columns.may_be_label(index)})
            return
        self._take_labels({index: self._ids.find(columns.own_name(index)) for index in held})
        named = {
            index: key
            for index in fields
            if (key := self._ids.find(columns.own_name(index))) and columns.is_outside_text_and_answers(index)
        }
        if not roles.labels:
            self._take_labels(named)
        roles.warnings += [
            f"{quoted(columns.names[index])} is not read as a label. If it is one, give it that role.{TO_NAME_LABELS}"
            for index, key in named.items()
            if key not in roles.labels
        ]
        if len(self.questions) == 1 and not roles.labels:
            expected = [index for index in self._free() if fold(columns.headings[index]) in EXPECTED_NAMES]
            self._take_labels(dict.fromkeys(expected, next(iter(self.questions))))

    def find_state(self, *, by_key: bool) -> None:
        roles, doubt = self.roles, ""
        keyed = by_key and roles.key is not None
        if not roles.state and self.mapping.state != []:
            found = text_column(self.columns, self._free(), self._free_fields(), by_name_only=keyed)
            roles.state, doubt = ([], found) if isinstance(found, str) else ([found], "")
        if not roles.state and not keyed:
            instead = " To match by an id instead, make its column the key." + in_a_mapping({"key": "COLUMN"})
            roles.asks.append(f"{doubt}Which column holds the text that Jev reads?{TO_NAME_THE_TEXT}{instead * by_key}")

    def take_the_rest(self, *, found_labels: bool) -> None:
        """Keep the spare columns as meta. If earlier files left some column out, new ones are left out too."""
        roles, columns, mapping = self.roles, self.columns, self.mapping
        kept = spare = {columns.keys[index]: index for index in self._free()}
        if self.earlier.left_out and mapping.meta is None:
            kept = {key: index for key, index in spare.items() if columns.is_meta(index)}
        if not self.questions and mapping.labels is None and not found_labels:
            # Which of these are labels shows only when a run brings questions, so each is kept as both.
            roles.labels = {key: index for key, index in kept.items() if columns.may_be_label(index)} | roles.labels
        if self.questions:
            self._require_labels(list(spare))
        if mapping.meta is None:
            roles.meta |= kept
            self._compare_with_earlier_files([key for key in spare if key not in kept])

    def finish(self) -> Roles:
        roles = self.roles
        roles.hidden = self._hidden() | {index for group in roles.repeated.values() for index in group[1:]}
        labeled = Names([*roles.labels, *self.questions])
        roles.asks += [
            f"Cells are given meanings under {quoted(qid)}, which is no question and no label."
            + suggestion(qid, roles.labels)
            for qid in self.mapping.values or ()
            if not labeled.alike(qid)
        ]
        return roles

    def _resolve(self, wanted: list[Column]) -> list[int]:
        """Find the columns that the mapping names, and ask about each that is not there."""
        found = []
        for column in wanted:
            if (index := self.columns.find(column)) is None:
                hint = suggestion(str(column), self.columns.names)
                self.roles.asks.append(f"There is no column {quoted(column)}.{hint}")
            else:
                found.append(index)
        return found

    def _hidden(self) -> set[int]:
        """Return the columns that are not offered.

        An object is one column until one of its fields has a role, and then each of its fields is a column.
        """
        columns, used = self.columns, self.roles.used
        opened = {parent for index in used for parent in columns.above(index)}
        if not columns.inner.keys().isdisjoint(self.roles.labels.values()):
            opened |= {one.parent for index, one in columns.inner.items() if columns.is_inside(index, {META_HOLDER})}
        split = opened - used
        shut = {index for index, one in columns.inner.items() if one.parent not in split}
        return (opened | shut) - used

    def _free(self) -> list[int]:
        taken = self.roles.used | self._left_out | self._hidden()
        return [index for index, heading in enumerate(self.columns.headings) if heading and index not in taken]

    def _free_fields(self) -> list[int]:
        """Return the fields of objects that have no role, whether or not they count as columns yet."""
        columns, taken = self.columns, self.roles.used | self._left_out
        return [i for i in columns.inner if taken.isdisjoint((i, *columns.above(i))) and not columns.is_meta(i)]

    def _take_labels(self, keys: abc.Mapping[int, str | None]) -> None:
        """Give columns the role of labels. `keys` gives the label that each column is named for, if any."""
        mapped = {self._ids.find(key) or key for key in self.roles.labels}
        found: dict[str, list[int]] = {}
        for index, key in keys.items():
            if key is not None and key not in mapped:
                found.setdefault(key, []).append(index)
        for key, indexes in found.items():
            self.roles.labels[key] = indexes[0]
            if len(indexes) > 1:
                rivals = listed(self.columns.names[index] for index in indexes)
                self.roles.asks.append(f"Which column holds the labels for {quoted(key)}: {rivals}?{TO_NAME_LABELS}")

    def _require_labels(self, spare: list[str]) -> None:
        """Ask for the labels. A file may have none if the mapping says so, or if no `spare` column could hold any."""
        roles = self.roles
        slips = [
            f"The column {quoted(name)} matches no question. Did you mean {quoted(qid)}?"
            for qid in self.questions
            if qid not in roles.labels and (name := closest(qid, spare))
        ]
        if roles.labels or self.mapping.labels == {} or (not slips and all(map(is_bookkeeping, spare))):
            roles.warnings += slips
        else:
            ask = f"Which columns hold the labels for {listed(self.questions)}?{TO_NAME_LABELS}"
            roles.asks += [*slips, f"{ask} For texts without labels, say so.{in_a_mapping({'labels': {}})}"]

    def _compare_with_earlier_files(self, new: list[str]) -> None:
        """Say how the file differs from the earlier ones. `new` are the columns that are left out for being so."""
        roles, keys = self.roles, Names(self.roles.labels)
        tags = self.earlier.tags or {}  # a download has a column for each tag in place of their list
        before = {key: [key, *tags.get(key, ())] for key in self.earlier.labels.values()}
        missing = [key for key, names in before.items() if not any(map(keys.alike, names))]
        if missing and new and not roles.labels and not roles.asks:
            roles.asks.append(f"Which columns hold the labels for {listed(missing)}?{TO_NAME_LABELS}")
        elif missing:
            roles.warnings.append(f"No column holds labels for {listed(missing)}, as in the dataset's other rows.")
        had = Names(name for names in before.values() for name in names)
        if self.earlier.left_out and (added := [key for key in roles.labels if not had.alike(key)]):
            roles.warnings.append(f"The file adds labels for {listed(added)}, which the dataset did not have.")
        if new:
            roles.warnings.append(
                f"The dataset has no column like {listed(new)}, so that is left out. To keep it, give it a role."
            )
