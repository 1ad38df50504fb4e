"""Values that are too many for the memory."""

import marshal
import weakref
from array import array
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Any

_IN_MEMORY_BYTES = 2**23


class Spool:
    """A list of plain values in a file with no name, from which they are read far quicker than they are parsed."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._ends = array("q", [0])

    def append(self, value: Any) -> None:
        self.append_marshalled(marshal.dumps(value))

    def append_marshalled(self, packed: bytes) -> None:
        self._file.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._file.write(packed))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: int) -> Any:
        self._file.seek(self._ends[index])
        return marshal.loads(self._file.read(self._ends[index + 1] - self._ends[index]))

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))
