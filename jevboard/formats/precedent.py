"""How a dataset's earlier files were read, so that the next is read alike."""

from pydantic import BaseModel

from jevboard.formats.mapping import Mapping, Values
from jevboard.formats.spelling import fold


class Precedent(BaseModel):
    """Columns by their names. `labels` gives the key that each label column is stored under."""

    state: list[str] = []
    labels: dict[str, str] = {}
    meta: list[str] = []
    left_out: list[str] = []
    values: Values = {}
    headerless: bool = False
    encoding: str | None = None

    @property
    def columns(self) -> list[str]:
        return [*self.state, *self.labels, *self.meta, *self.left_out]

    @property
    def is_choosy(self) -> bool:
        """Say whether columns have been left out, so that a new column may be one of them under another name."""
        return bool(self.left_out)

    def followed_by(self, columns: list[str], mapping: Mapping) -> "Precedent":
        """Add what a file with these columns shows. `mapping` is the one in force, which gives columns by name."""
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
        )
