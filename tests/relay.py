"""A TCP relay in front of a server, to take it away without stopping it."""

import socket
import threading
from contextlib import contextmanager, suppress


class Relay:
    def __init__(self, host, port):
        self.target = host, port or 5432
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.ends, self.refusing = [], False
        self.flowing = threading.Event()
        self.flowing.set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for end in [self.listener, *self.ends]:
            _hang_up(end)
            end.close()

    @contextmanager
    def refuse(self):
        """As a server that is down: connections end, and new ones are dropped."""
        self.refusing = True
        for end in list(self.ends):
            _hang_up(end)
        try:
            yield
        finally:
            self.refusing = False

    @contextmanager
    def hang(self):
        """As a server that is frozen: connections stay open, and nothing passes."""
        self.flowing.clear()
        try:
            yield
        finally:
            self.flowing.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                if self.refusing:
                    near.close()
                    continue
                far = socket.create_connection(self.target)
                self.ends += [near, far]
                for ends in (near, far), (far, near):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                self.flowing.wait()
                target.sendall(data)
        _hang_up(target)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
