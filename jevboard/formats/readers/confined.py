"""Runs a converter in a process of its own, within a limit on its memory, and tells how it ended.

The libraries for binary formats allocate whatever a file claims to need, and some abort when they cannot. Neither this
module nor a converter imports anything of ours, so they start quickly. A converter is a module beside this one, with
the functions `main` and `is_damage`.
"""

import errno
import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, BinaryIO

# Exit statuses. A process that a signal ended has run out of memory too.
_DAMAGED, _DISK_FULL, _OUT_OF_MEMORY = 3, 4, 5


class Conversion:
    """A process that calls the converter's `main(*arguments)`, with the file as its standard input."""

    def __init__(
        self, converter: str, memory: int, arguments: list[Any], file: BinaryIO, output: IO[bytes] | int
    ) -> None:
        script = Path(__file__).with_name(f"{converter}.py")
        command = [sys.executable, "-P", __file__, json.dumps([str(script), memory, arguments])]
        self._complaints = TemporaryFile()  # noqa: SIM115
        with TemporaryFile() as copy:
            file.seek(0)
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            # These allocators reserve far more addresses than they use, and the limit is on addresses.
            lean = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_ARENA_MAX": "1"}
            self.process = subprocess.Popen(command, stdin=copy, stdout=output, stderr=self._complaints, env=lean)

    def failure(self, damaged: str, too_large: str) -> str | None:
        """Wait for the end, and say why the file was not converted: one of the two messages, or the reader's error."""
        status = self.process.wait()
        if status == _DISK_FULL:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if status == _DAMAGED:
            return damaged
        if status == _OUT_OF_MEMORY or status < 0:
            return too_large
        if not status:
            return None
        self._complaints.seek(0)
        error = self._complaints.read().decode(errors="replace").strip().rpartition("\n")[2][:200]
        return f"The file may well be sound, but Jevboard's reader failed on it ({error}). Save it as CSV or JSONL."

    def close(self) -> None:
        with self.process, self._complaints:
            self.process.kill()


def _run(script: str, memory: int, arguments: list[Any]) -> None:
    if sys.platform == "linux":
        import resource

        allowed, _ = resource.getrlimit(resource.RLIMIT_AS)
        memory = memory if allowed == resource.RLIM_INFINITY else min(memory, allowed)
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    converter = runpy.run_path(script)
    try:
        converter["main"](*arguments)
    except MemoryError:
        sys.exit(_OUT_OF_MEMORY)
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            sys.exit(_DISK_FULL)
        if converter["is_damage"](error):
            sys.exit(_DAMAGED)
        raise


if __name__ == "__main__":
    _run(*json.loads(sys.argv[1]))
