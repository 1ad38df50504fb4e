"""The worker's process, from start to a clean stop."""

import logging
import os
import time
from contextlib import ExitStack

from app.core.jobs import queue, worker
from app.core.jobs.child import follow_server
from app.core.settings import settings
from app.server.startup import long_running, on_stop_signal, prepare_storage

log = logging.getLogger("app")


def work(*, of_server: bool) -> None:
    with ExitStack() as stack:
        if of_server:
            follow_server(queue.wake)
            prepare_storage()
        else:
            stack.enter_context(long_running())
            if not settings().base_url:
                log.warning(
                    "JEVBOARD_BASE_URL is not set, so the links in this worker's webhook messages start with %s. "
                    "Set it to the address at which people reach the server.",
                    settings().public_url,
                )
        # Not an Event: its lock may be held by the very thread that the signal interrupts.
        stop: list[bool] = []
        on_stop_signal(lambda: stop.append(True))
        with worker.running():
            log.info("The worker has started, as process %d", os.getpid())
            while not stop:
                time.sleep(0.1)
            log.info("Waiting for calls in flight. Press Ctrl+C again to stop without their answers.")
        log.info("The worker has stopped")
