"""The web process, from start to a clean stop."""

import errno
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module

import uvicorn

from app.access.accounts.links import first_admin_link
from app.core.assets import TEMPLATES
from app.core.db import sqlite_files
from app.core.db.engine import transaction
from app.core.jobs import queue
from app.core.jobs.child import ChildWorker
from app.core.kit.render import templates
from app.core.settings import settings
from app.server.startup import long_running, on_stop_signal
from app.server.web.factory import create_app
from jevboard.errors import InputError

_REQUEST_GRACE_SECONDS = 10
# While a report keeps a thread busy, the event loop waits this long for the GIL after every system call.
# At Python's default of 5 ms, some requests wait for seconds.
_SWITCH_SECONDS = 0.0005
_SLOW_TO_IMPORT = ("dbos", "scipy.special")
_WARM_UP_PAUSE = 0.05


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to us. uvicorn would raise one again once stopped, while the worker has calls in flight."""
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        threading.Thread(target=self._warm_up, name="warm-up").start()

    def _warm_up(self) -> None:
        """Load what is otherwise loaded on first use, a piece at a time and only in a lull between requests."""
        longest_first = sorted(templates.list_templates(), key=lambda name: -(TEMPLATES / name).stat().st_size)
        state, answered = self.server_state, None
        for load, names in (import_module, _SLOW_TO_IMPORT), (templates.get_template, longest_first):
            for name in names:
                # After any request comes a whole pause, or loading in the gap would hold up the next request.
                while (state.tasks or answered != state.total_requests) and not self.should_exit:
                    answered = state.total_requests
                    time.sleep(_WARM_UP_PAUSE)
                if self.should_exit:
                    return
                load(name)


def serve(child: ChildWorker | None) -> None:
    chosen = settings()
    with ExitStack() as stack:
        with _explaining_address():
            listener = stack.enter_context(_bound(chosen.host, chosen.port))
        stack.enter_context(long_running())
        if file := chosen.sqlite_file:
            taken = f"Another Jevboard server is using {file}. SQLite allows one; Postgres allows more."
            stack.enter_context(sqlite_files.claimed(file, "server", otherwise=taken))
        server = _Server(_uvicorn_config())
        stop = partial(setattr, server, "should_exit", True)
        on_stop_signal(stop)
        if child:
            stack.callback(child.stop)
            child.start(give_up=stop)
            queue.waker = child.wake
        with transaction() as session:
            link = first_admin_link(session)
        with _explaining_address():
            listener.listen()
        # Printed rather than logged: the log hides such links, and may be set to say nothing.
        print(f"Jevboard is serving at {chosen.public_url}", flush=True)
        if link:
            print(f"Create the first admin with this one-time link:\n\n    {link}\n", flush=True)
        sys.setswitchinterval(_SWITCH_SECONDS)
        server.run([listener])
    # Python would wait for ever for a thread that is itself waiting for a database that hangs.
    last_resort = threading.Timer(_REQUEST_GRACE_SECONDS, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()
    if child and child.refused:
        raise InputError("The server has stopped, since its worker cannot start.")


def _uvicorn_config() -> uvicorn.Config:
    return uvicorn.Config(
        create_app(),
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        forwarded_allow_ips=[str(network) for network in settings().proxy_networks],
        # Longer than the minute for which proxies keep a connection, so that it is never closed as they reuse it.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_REQUEST_GRACE_SECONDS,
    )


def _bound(host: str, port: int) -> socket.socket:
    """Bind a socket without listening yet. This comes first, so that a port in use is the first thing said."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except BaseException:
        listener.close()
        raise
    return listener


@contextmanager
def _explaining_address() -> Iterator[None]:
    host, port = settings().host, settings().port
    try:
        yield
    except (OSError, TypeError) as error:  # a host name that cannot be encoded is a TypeError
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(f"Port {port} is in use on {host}. Choose another with --port or JEVBOARD_PORT.") from None
        raise InputError(
            f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}. "
            "Check --host and --port, or JEVBOARD_HOST and JEVBOARD_PORT."
        ) from None
