"""Reading a binary file through a converter that has a process of its own.

The libraries for binary formats allocate whatever a file claims to need, and some abort when they cannot.
"""

import json
import os
import shutil
import subprocess
import sys
import weakref
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, BinaryIO

from jevboard.formats import limits
from jevboard.formats.problems import refusal
from jevboard.formats.readers import confined
from jevboard.formats.spool import Spool


class Conversion:
    """The values that a converter gives for a file. It works no further than they are read, and they are kept.

    `damaged` and `too_large` are the refusals of a file that it cannot convert.
    """

    def __init__(self, converter: str, arguments: list[Any], file: BinaryIO, damaged: str, too_large: str) -> None:
        order = [str(Path(__file__).with_name(f"{converter}.py")), limits.MAX_CONVERTER_BYTES, arguments]
        command = [sys.executable, "-P", confined.__file__, json.dumps(order)]
        # These allocators reserve far more addresses than they use, and the limit is on addresses.
        lean = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_ARENA_MAX": "1"}
        self._damaged, self._too_large = damaged, too_large
        self._kept, self._errors = Spool(), TemporaryFile()  # noqa: SIM115
        with TemporaryFile() as copy:
            file.seek(0)
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            self._process = subprocess.Popen(command, stdin=copy, stdout=subprocess.PIPE, stderr=self._errors, env=lean)
        weakref.finalize(self, _stop, self._process, self._errors)

    def frames(self, start: int = 0) -> Iterator[Any]:
        """Yield the values from this one on. Raises InputError after the last if the converter failed."""
        for index in count(start):
            while index >= len(self._kept):
                if not self._keep_another():
                    return
            yield self._kept[index]

    def _keep_another(self) -> bool:
        assert self._process.stdout
        size = int.from_bytes(self._process.stdout.read(8))
        if size and len(packed := self._process.stdout.read(size)) == size:
            self._kept.append_marshalled(packed)
            return True
        if not (status := self._process.wait()):
            return False
        if status == confined.DAMAGED:
            raise refusal(self._damaged)
        if status == confined.OUT_OF_MEMORY or status < 0:
            raise refusal(self._too_large)
        self._errors.seek(0)
        error = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2][:200]
        raise refusal(
            f"The file may well be sound, but Jevboard's reader failed on it ({error}). Save it as CSV or JSONL."
        )


def _stop(process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
    with process, errors:
        process.kill()
