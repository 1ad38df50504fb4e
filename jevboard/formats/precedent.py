"""How a dataset's earlier files were read, so that the next is read alike."""

from pydantic import BaseModel

from jevboard.formats.mapping import Mapping, Values
from jevboard.formats.spelling import fold


class Precedent(BaseModel):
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

    def with_file(self, columns: list[str], mapping: Mapping) -> "Precedent":
        """Add what a file with these columns shows. `mapping` is the one in force, which gives columns by name."""
        here, used = set(map(fold, columns)), set(mapping.columns)
        labels = {name: key for name, key in self.labels.items() if fold(name) not in here}
        return Precedent(
            state=mapping.state or self.state,
            tags=self.tags,
            chosen_tags=self.chosen_tags,
            labels=labels | {column: key for key, column in (mapping.labels or {}).items()},
            meta=[*(name for name in self.meta if fold(name) not in here), *(mapping.meta or ())],
            left_out=[name for name in self.left_out if fold(name) not in here] + [n for n in columns if n not in used],
            values=self.values,
            headerless=mapping.header_given and mapping.header is None,
            encoding=mapping.encoding if mapping.encoding and not mapping.encoding.startswith("utf") else self.encoding,
        )
