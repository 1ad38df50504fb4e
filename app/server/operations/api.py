from app.core.kit.access import ServerAdmin, api_router
from app.core.kit.lookup import Db
from app.runs.asking.schemas import ConnectionName
from app.server.operations import service
from jevboard.jev.connections import DEFAULT_CONNECTION

router = api_router("Server")


@router.get("/server")
def read_server(_: ServerAdmin, session: Db) -> service.ServerStatus:
    """Read the server's settings, and whether a worker is alive. No secret is included."""
    return service.server_status(session)


@router.post("/server/connection-test")
def try_connection(_: ServerAdmin, connection: ConnectionName = DEFAULT_CONNECTION) -> service.ConnectionTest:
    """Ask Jev one short question, as one paid call, and say what happened."""
    return service.try_connection(connection)
