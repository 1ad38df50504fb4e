"""The log: one line an event, on standard error, with no secrets."""

import logging
import re
import time

from app.core.settings import settings

# API tokens, webhook secrets and the keys of one-time links.
_OURS = re.compile(r"(jvb_|whsec_|[?&]key=)[\w+/=-]{16,}")
_SHORTEST_SECRET = 6  # hiding a password such as "db" would garble every line


def without_secrets(text: str) -> str:
    """Hide the secrets in a text. Our code logs none, but a library's error may quote one."""
    chosen = settings()
    client_secret = chosen.oidc_client_secret.get_secret_value() if chosen.oidc_client_secret else None
    for secret in (client_secret, *(secret for one in chosen.all_connections.values() for secret in one.secrets)):
        if secret and len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[hidden]")
    return _OURS.sub(r"\1[hidden]", re.sub(r"(://[^\s:/@]*:)[^\s/]+@", r"\1[hidden]@", text))


class _Formatter(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def format(self, record: logging.LogRecord) -> str:
        return without_secrets(super().format(record))


def start_logging() -> None:
    """Start the log. Libraries stay at warnings whatever the level, since httpx would log each webhook's full URL."""
    level = logging.getLevelNamesMapping()[settings().log_level.upper()]
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    for ours in ("app", "jevboard"):
        logging.getLogger(ours).setLevel(level)
    # DBOS adds a handler of its own unless it finds one.
    logging.getLogger("dbos").handlers = [handler]
    logging.getLogger("dbos").propagate = False
    logging.captureWarnings(True)
