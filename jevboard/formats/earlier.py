"""How a dataset's earlier files were read, so that the next is read alike."""

from collections.abc import Container
from typing import Self

from pydantic import BaseModel

from jevboard.formats.mapping import Mapping, Values
from jevboard.formats.spelling import fold
from jevboard.formats.tags import TagColumn


class EarlierMapping(BaseModel):
    """Columns by their names. `labels` gives the key that each label column is stored under."""

    state: list[str] = []
    labels: dict[str, str] = {}
    tags: dict[str, list[str]] | None = None  # of each label column that lists tags; None before the first file
    chosen_tags: list[str] = []  # the columns among those from which no other tag is taken
    meta: list[str] = []
    left_out: list[str] = []  # once there are any, a new column may be one of them under another name
    values: Values = {}
    headerless: bool = False
    encoding: str | None = None

    @property
    def columns(self) -> list[str]:
        return [*self.state, *self.labels, *self.meta, *self.left_out]

    def with_labels(self, keys: Container[str], tags: list[TagColumn], values: Values) -> Self:
        """Add how a file's label cells were read. `keys` are all of its labels, and `tags` those that list tags."""
        kept = {key: names for key, names in (self.tags or {}).items() if key not in keys}
        changes = {
            "tags": kept | {column.key: column.tags for column in tags},
            "chosen_tags": [key for key in self.chosen_tags if key in kept] + [one.key for one in tags if one.chosen],
            "values": self.values | values,
        }
        return self.model_copy(update=changes)

    def with_columns(self, columns: list[str], mapping: Mapping) -> Self:
        """Add the roles of a file's columns. `mapping` is the one in force, which gives columns by name."""
        here, used = set(map(fold, columns)), set(mapping.columns)
        labels = {name: key for name, key in self.labels.items() if fold(name) not in here}
        left_out = [name for name in columns if name not in used]
        changes = {
            "state": mapping.state or self.state,
            "labels": labels | {column: key for key, column in (mapping.labels or {}).items()},
            "meta": [*(name for name in self.meta if fold(name) not in here), *(mapping.meta or ())],
            "left_out": [name for name in self.left_out if fold(name) not in here] + left_out,
            "headerless": mapping.header_given and mapping.header is None,
            "encoding": self.encoding if (mapping.encoding or "utf").startswith("utf") else mapping.encoding,
        }
        return self.model_copy(update=changes)
