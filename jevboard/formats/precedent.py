"""How a dataset's earlier files were read, so that the next is read alike."""

from statistics import mean
from typing import Any, Self

from pydantic import BaseModel

from jevboard.formats.census import Census
from jevboard.formats.mapping import Mapping, Values
from jevboard.formats.spelling import fold, meaning


class Precedent(BaseModel):
    """Columns by their names. `labels` gives the key that each label column is stored under.

    One that is `inferred` knows what was kept, and not what its columns were called or which were left out.
    """

    state: list[str] = []
    labels: dict[str, str] = {}
    meta: list[str] = []
    left_out: list[str] = []
    values: Values = {}
    headerless: bool = False
    encoding: str | None = None
    inferred: bool = False
    _census: Census | None = None  # of the rows that it was inferred from

    @classmethod
    def of_rows(cls, census: Census, state: Any) -> Self:
        """For rows whose files are not known. `state` is one of theirs."""
        labels, names = {key: key for key in census.labels}, list(state) if isinstance(state, dict) else []
        precedent = cls(state=names, labels=labels, meta=list(census.meta), inferred=True)
        precedent._census = census
        return precedent

    @property
    def columns(self) -> list[str]:
        return [*self.state, *self.labels, *self.meta, *self.left_out]

    @property
    def is_choosy(self) -> bool:
        """Whether columns have been left out, or may have been. A new column may be one of those by another name."""
        return bool(self.left_out) or self.inferred

    def followed_by(self, columns: list[str], mapping: Mapping) -> "Precedent":
        """With what a file of these columns adds. `mapping` is the one in force, which gives columns by name."""
        here, used = set(map(fold, columns)), set(mapping.columns)
        labels = {name: key for name, key in self.labels.items() if fold(name) not in here}
        return Precedent(
            state=mapping.state or self.state,
            labels=labels | {column: key for key, column in (mapping.labels or {}).items()},
            meta=[*(name for name in self.meta if fold(name) not in here), *(mapping.meta or ())],
            left_out=[name for name in self.left_out if fold(name) not in here] + [n for n in columns if n not in used],
            values=self.values,
            headerless=mapping.header_given and mapping.header is None,
            encoding=mapping.encoding if mapping.encoding and not mapping.encoding.startswith("utf") else self.encoding,
            inferred=self.inferred,
        )

    def recognising(self, columns: dict[str, list[str]]) -> Self:
        """With the columns, given with their first cells, that alone hold the values of a label."""
        if self._census is None:
            return self
        known, labels = set(map(fold, self.columns)), dict(self.labels)
        strange = {name: cells for name, cells in columns.items() if cells and fold(name) not in known}
        for key, counts in self._census.labels.items():
            held = {meaning(value) for value, _ in counts.items()}
            alike = [name for name, cells in strange.items() if mean(meaning(cell) in held for cell in cells) >= 0.8]
            if len(alike) == 1 and fold(key) not in map(fold, columns) and key not in self._census.meta:
                labels[alike[0]] = key
                del strange[alike[0]]
        return self.model_copy(update={"labels": labels})
