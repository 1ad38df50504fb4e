"""How this server is set up, and whether it can reach what it needs."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import text
from sqlalchemy.orm import Session

from app.db.tables.jobs import Heartbeat
from app.jobs.status import worker_alive
from app.settings import settings
from jevboard.evals.questions import DEFAULT_MODEL
from jevboard.jev.faults import PassingFault, RequestRejected, RunFault
from jevboard.version import __version__

_QUESTION = {"type": "noul", "instructions": "Is this a connection test?"}


@dataclass(frozen=True)
class ServerStatus:
    version: str
    base_url: str
    endpoint: str
    key_set: bool
    can_call: bool
    rate_limit: float
    concurrency: int
    timeout: float
    price_per_million: float
    webhook_allow: list[str]
    worker_alive: bool
    worker_seen_at: datetime | None
    database: str
    database_bytes: int


@dataclass(frozen=True)
class ConnectionTest:
    ok: bool
    detail: str
    answered_by: str | None = None
    seconds: float | None = None


def server_status(session: Session) -> ServerStatus:
    chosen = settings()
    beat = session.get(Heartbeat, 1)
    size = (
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        if chosen.sqlite_file
        else "SELECT pg_database_size(current_database())"
    )
    return ServerStatus(
        version=__version__,
        base_url=chosen.public_url,
        endpoint=chosen.endpoint,
        key_set=chosen.api_key is not None,
        can_call=chosen.can_call,
        rate_limit=chosen.rate_limit,
        concurrency=chosen.concurrency,
        timeout=chosen.timeout,
        price_per_million=chosen.price_per_million,
        webhook_allow=[str(network) for network in chosen.webhook_networks],
        worker_alive=worker_alive(session),
        worker_seen_at=beat.seen_at if beat else None,
        database=chosen.database_name,
        database_bytes=session.execute(text(size)).scalar_one(),
    )


def try_connection() -> ConnectionTest:
    """One real question, since only an answer shows that the key, the credit and the model are all in order."""
    try:
        with settings().client(DEFAULT_MODEL) as client:
            reply = client.ask("This is a connection test.", {"test": _QUESTION})
    except RunFault as fault:
        return ConnectionTest(False, str(fault))
    except RequestRejected as fault:
        return ConnectionTest(False, f"Jev was reached, but refused the question: {fault}.")
    except PassingFault as fault:
        return ConnectionTest(False, f"Jev did not answer: {fault}. Check TYPESAFE_AI_BASE_URL and the network.")
    if "test" not in reply.answers:
        return ConnectionTest(False, "The server replied, but not with an answer. Check TYPESAFE_AI_BASE_URL.")
    return ConnectionTest(True, f"{reply.version or 'The server'} answered.", reply.version, reply.seconds)
