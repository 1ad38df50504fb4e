"""Runs a converter in a process of its own, within a limit on its memory, and tells by its exit status how it ended.

The libraries for binary formats allocate whatever a file claims to need, and some abort when they cannot. Neither this
module nor a converter imports anything of ours, so they start quickly.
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

# Exit statuses. Any other but 0 means that memory ran out.
DAMAGED, DISK_FULL = 3, 4


def start(
    converter: str, memory: int, arguments: list[Any], file: BinaryIO, output: IO[bytes] | int
) -> "subprocess.Popen[bytes]":
    """Calls `main(*arguments)` in the module of that name beside this one, with the file as its standard input."""
    script = Path(__file__).with_name(f"{converter}.py")
    command = [sys.executable, "-P", __file__, json.dumps([str(script), memory, arguments])]
    with TemporaryFile() as copy:
        file.seek(0)
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        # These allocators reserve far more addresses than they use, and the limit is on addresses.
        lean = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_ARENA_MAX": "1"}
        return subprocess.Popen(command, stdin=copy, stdout=output, stderr=subprocess.DEVNULL, env=lean)


def _run(script: str, memory: int, arguments: list[Any]) -> None:
    if sys.platform == "linux":
        import resource

        allowed, _ = resource.getrlimit(resource.RLIMIT_AS)
        memory = memory if allowed == resource.RLIM_INFINITY else min(memory, allowed)
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    main = runpy.run_path(script)["main"]
    try:
        main(*arguments)
    except MemoryError:
        raise
    except OSError as error:
        sys.exit(DISK_FULL if error.errno == errno.ENOSPC else DAMAGED)
    except Exception:
        sys.exit(DAMAGED)


if __name__ == "__main__":
    _run(*json.loads(sys.argv[1]))
