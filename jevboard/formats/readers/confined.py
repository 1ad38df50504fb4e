"""The program that runs a converter within a limit on its memory. `conversion.py` starts it.

A converter is a module beside this one. Its `frames` reads the standard input and yields marshalled values, which are
written here, each after its length. Its `is_damage` tells the file's faults from its own. Neither this module nor a
converter imports anything of ours, so they start quickly.
"""

import json
import runpy
import sys
from typing import Any

# Exit statuses. A process that a signal ended has run out of memory too.
DAMAGED, OUT_OF_MEMORY = 3, 5


def _run(script: str, memory: int, arguments: list[Any]) -> None:
    if sys.platform == "linux":
        import resource

        allowed, _ = resource.getrlimit(resource.RLIMIT_AS)
        memory = memory if allowed == resource.RLIM_INFINITY else min(memory, allowed)
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    converter = runpy.run_path(script)
    try:
        for frame in converter["frames"](*arguments):
            sys.stdout.buffer.write(len(frame).to_bytes(8) + frame)
            sys.stdout.buffer.flush()
    except MemoryError:
        sys.exit(OUT_OF_MEMORY)
    except Exception as error:
        if converter["is_damage"](error):
            sys.exit(DAMAGED)
        raise


if __name__ == "__main__":
    _run(*json.loads(sys.argv[1]))
