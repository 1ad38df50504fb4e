"""The worker of `jevboard serve`: a child process, so that no job competes with a request for the interpreter.

Each byte on the child's standard input wakes it, and the first lets it start. The system closes that pipe however the
server ends, and the child then ends too.
"""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from app.core.settings import settings

log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
_REFUSED = 2  # the status of a command that has said why it cannot work


class ChildWorker:
    """The child process. It starts loading its code when this is made, and touches nothing until `start`."""

    def __init__(self) -> None:
        self._process = _spawn()
        self._stopping = threading.Event()
        self._replacing = threading.Lock()
        self.refused = False

    def start(self, give_up: Callable[[], None]) -> None:
        """Let the worker start, and restart it if it dies. If it refuses to start at all, call `give_up`."""
        self.wake()
        threading.Thread(target=self._keep_alive, args=[give_up], name="child worker", daemon=True).start()

    def wake(self) -> None:
        # The pipe is full if the child is frozen, and broken or closed if it is dead.
        with suppress(OSError, ValueError):
            assert self._process.stdin
            self._process.stdin.write(b".")

    def stop(self) -> None:
        """Stop the worker, and wait while it stores the answers to its calls in flight."""
        with self._replacing:
            self._stopping.set()
        self._process.terminate()
        try:
            self._process.wait(settings().timeout + 15)
        except subprocess.TimeoutExpired:
            log.error("The worker did not stop in time, and is killed")
            self._process.kill()

    def _keep_alive(self, give_up: Callable[[], None]) -> None:
        if self._process.wait() == _REFUSED:
            self.refused = True
            give_up()
            return
        pause = _FIRST_PAUSE
        while True:
            began = time.monotonic()
            status = self._process.wait()
            if time.monotonic() - began > 2 * _LONGEST_PAUSE:
                pause = _FIRST_PAUSE
            if self._stopping.wait(pause):
                return
            log.error("The worker ended with status %d, and is started again", status)
            pause = min(2 * pause, _LONGEST_PAUSE)
            with self._replacing:
                try:
                    if not self._stopping.is_set():
                        self._process = _spawn()
                except OSError as error:
                    log.error("The worker cannot be started: %s", error)
            self.wake()


def _spawn() -> subprocess.Popen[bytes]:
    address = {"JEVBOARD_HOST": settings().host, "JEVBOARD_PORT": str(settings().port)}  # a flag may have changed them
    process = subprocess.Popen(
        # With -P and this process's path it runs this very code, even beside a user's own `app` package.
        [sys.executable, "-P", "-m", "app", "worker", "--of-server"],
        env=os.environ | address | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        stdout=sys.stderr,
        bufsize=0,
        # Ctrl+C is for the server, whose open requests may still be waiting for jobs.
        start_new_session=True,
    )
    assert process.stdin
    if os.name == "posix":
        os.set_blocking(process.stdin.fileno(), False)
    return process


def follow_server(wake: Callable[[], None]) -> None:
    """In the child: wait for the word to start, then call `wake` at each one that follows."""

    def listen() -> None:
        if not os.read(sys.stdin.fileno(), 4096):
            os._exit(1)

    def keep_listening() -> None:
        while True:
            listen()
            wake()

    listen()
    threading.Thread(target=keep_listening, name="server", daemon=True).start()
