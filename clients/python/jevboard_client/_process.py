"""What the process that runs a client allows, and how it ends."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable

_SERVERLESS = ("AWS_LAMBDA_FUNCTION_NAME", "FUNCTION_TARGET")  # Vercel and Netlify run on the first


def start_thread(target: Callable[[], object], name: str) -> bool:
    """Start background work, unless it would not get to run here. Returns whether it was started."""
    if any(variable in os.environ for variable in _SERVERLESS):  # frozen as soon as the handler returns
        return False
    # uWSGI forks its workers without telling Python, so a lock that a thread held then would stay locked in them.
    uwsgi = sys.modules.get("uwsgi")
    if uwsgi and hasattr(uwsgi, "worker_id") and not (getattr(uwsgi, "has_threads", False) and uwsgi.worker_id()):
        return False
    try:
        threading.Thread(target=target, name=name, daemon=True).start()
    except RuntimeError:
        return False
    return True


def when_a_worker_ends(finish: Callable[[], object]) -> None:
    """Have `finish` called at the end of a multiprocessing worker, which runs no atexit hook."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is None or multiprocessing.parent_process() is None:
        return
    from multiprocessing.util import Finalize

    Finalize(None, finish, exitpriority=0)
    if multiprocessing.current_process().daemon and os.name == "posix":
        _before_termination(finish)


def _before_termination(finish: Callable[[], object]) -> None:
    """Leaving `with Pool()` ends its workers with SIGTERM. A program's own handling of signals is left alone."""
    if signal.getsignal(signal.SIGTERM) != signal.SIG_DFL or threading.current_thread() is not threading.main_thread():
        return
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    if (earlier := signal.set_wakeup_fd(writer)) != -1:
        signal.set_wakeup_fd(earlier)
        return
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
    ending = threading.Lock()

    def end(*_: object) -> None:
        if ending.acquire(blocking=False):
            try:
                finish()
            finally:
                os._exit(128 + signal.SIGTERM)

    # A handler waits for the main thread, which may be stuck in a lock of the pool's. The pool would then hang.
    def watch() -> None:
        while os.read(reader, 1)[0] != signal.SIGTERM or signal.getsignal(signal.SIGTERM) != end:
            pass
        end(signal.SIGTERM, None)

    start_thread(watch, "jevboard-client signals")
    signal.signal(signal.SIGTERM, end)
