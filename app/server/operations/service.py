"""How this server is set up, and whether it can reach what it needs."""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import text
from sqlalchemy.orm import Session

from app.core.db.tables.jobs import Heartbeat
from app.core.jobs.status import worker_alive
from app.core.kit.wording import duration
from app.core.settings import settings
from app.runs.asking.lifecycle import RESTART
from app.runs.asking.models import find_connection
from jevboard.evals.questions import DEFAULT_MODEL
from jevboard.jev.caller import TEST_CALL, Result
from jevboard.jev.client import version_in
from jevboard.jev.connections import Connection
from jevboard.jev.faults import PassingFault, RequestRejected, RunFault, SettingFault
from jevboard.version import __version__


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


def try_connection(name: str) -> ConnectionTest:
    """Ask one real question, since only an answer shows that the key, the credit and the model are all in order."""
    test = _ask_once(connection := find_connection(name))
    return replace(test, detail=connection.advice(test.detail))


def _ask_once(connection: Connection) -> ConnectionTest:
    try:
        with connection.client(DEFAULT_MODEL) as client:
            reply = client.ask(TEST_CALL.state, TEST_CALL.questions)
    except RunFault as fault:
        return ConnectionTest(False, f"{fault} {RESTART}" if isinstance(fault, SettingFault) else str(fault))
    except RequestRejected as fault:
        return ConnectionTest(False, f"Jev was reached, but refused the question: {fault}.")
    except PassingFault as fault:
        return ConnectionTest(False, _passing(fault))
    if not Result(TEST_CALL, reply).answered:
        return ConnectionTest(False, "The server replied, but not with an answer. Check TYPESAFE_AI_BASE_URL.")
    version = version_in(reply.model, DEFAULT_MODEL)
    detail = f"{version} answered." if version else "The server answered, but did not say with which version."
    return ConnectionTest(True, detail, version, reply.seconds)


def _passing(fault: PassingFault) -> str:
    again = f"Test again in {duration(fault.wait)}." if fault.wait else "Test again shortly."
    if fault.throttled:
        return f"Jev was reached, but is limiting this account's calls ({fault}). Runs wait and go on. {again}"
    if fault.status:
        return f"The server was reached, but cannot answer now ({fault}). {again}"
    return f"Jev did not answer: {fault}. Check TYPESAFE_AI_BASE_URL and the network."
