import logging
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import make_url

from app.core.db.engine import engine
from app.core.kit.render import PACKAGED
from app.server.operations.logs import without_secrets
from tests.databases import on_postgres, one_database, postgres_only
from tests.jev_server import Response, made_up_answer
from tests.signing_in import PASSWORD, key_of
from tests.team import eventually, tickets


def metrics(site):
    families = text_string_to_metric_families(site.page("/metrics"))
    return {(s.name, *(s.labels[k] for k in sorted(s.labels))): s.value for f in families for s in f.samples}


def test_metrics_count_runs_and_what_they_cost(site):
    run = site.run(tickets(20))
    site.start(tickets(7, start=20))
    seen = metrics(site)
    assert [seen["jevboard_runs", status] for status in ("done", "queued", "failed")] == [1, 1, 0]
    assert (seen["jevboard_rows_waiting",], seen["jevboard_calls",], seen["jevboard_input_tokens",]) == (7, 20, 2000)
    assert seen["jevboard_cost_dollars",] == pytest.approx(run["cost"])


@one_database
def test_requests_are_counted_by_pattern_and_only_a_viewer_of_the_whole_server_sees_them(site):
    series = "jevboard_requests_total", "GET", "/api/v1/projects/{slug}", "404"
    before = metrics(site).get(series, 0)
    site.get("/projects/private-name", 404)
    site.page("/private-name", 404)
    assert metrics(site)[series] == before + 1
    assert "private-name" not in site.page("/metrics")
    site.project("desk")
    callers = site.client(), site.client("reader"), site.client("admin", "desk"), site.client("viewer")
    assert [client.get("/metrics").status_code for client in callers] == [401, 403, 403, 200]


@postgres_only
def test_a_server_without_its_database_is_healthy_but_not_ready_until_it_is_back(site, database):
    name, anyone = make_url(database["JEVBOARD_DATABASE_URL"]).database, site.client()
    assert anyone.get("/readyz").json() == {"status": "ok", "worker_alive": False, "runs_stalled": False}
    on_postgres(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    engine().dispose()
    anyone.cookies["jevboard_login"] = "from an earlier day"
    for client in (anyone, site.http):
        assert [path for path in ("/healthz", "/readyz", *PACKAGED) if client.get(path).is_error] == ["/readyz"]
    assert anyone.get("/readyz").status_code == 503
    on_postgres(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert anyone.get("/readyz").status_code == 200


def test_the_server_page_says_that_a_key_is_set_and_shows_no_secret(site):
    site.set(jev_url=site.jev.url.replace("//", "//me:hunter22@"))
    server = site.get("/server")
    assert (server["endpoint"], server["key_set"], server["worker_alive"]) == (site.jev.url + "/v1", True, False)
    assert server["database_bytes"] > 0
    assert not re.search("hunter22|key-for-tests", str(server) + site.page("/admin/server"))


@one_database
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (None, "jev-1.14.0 answered"),
        (Response(401, {"detail": "key-for-tests is not a key"}), "refused the API key"),
        (Response(402), "out of credit"),
        (Response(413), "refused the question"),
        (Response(reset=True), "did not answer"),
        (Response(200, {"hello": "world"}), "not with an answer"),
    ],
)
def test_the_connection_test_makes_one_call_and_says_what_happened(site, fault, said):
    site.jev.answer = lambda state, asked: {"answers": {qid: made_up_answer(state, q) for qid, q in asked.items()}}
    site.jev.fault = lambda call: fault
    result = site.post("/server/connection-test", expect=200)
    assert (result["ok"], len(site.jev.calls)) == (fault is None, 1)
    assert said in result["detail"]
    assert "key-for-tests" not in result["detail"]


@one_database
def test_even_the_debug_log_has_no_secret(live):
    live.environment |= {"JEVBOARD_LOG_LEVEL": "DEBUG", "JEVBOARD_WEBHOOK_ALLOW": "127.0.0.0/8"}
    live.serve()
    webhook = live.post(live.project() + "/webhooks", {"url": f"{live.jev.url}/hook/path-is-secret"})
    live.jev.fault = lambda call: Response(401, {"detail": "key-for-tests is not a key"})
    live.finish(live.start(tickets(3)), "failed")
    eventually(lambda: any("state" not in call.body for call in live.jev.calls))
    link = live.post("/invitations", {"email": "ben@example.com"})["url"]
    live.http.get(link)
    login = live.http.post("/welcome", data={"key": key_of(link), "password": PASSWORD}).cookies["jevboard_login"]
    log = eventually(lambda: re.fullmatch(r"(?s).*POST /welcome 303.*", live.log.read_text()))[0]
    assert re.search(r"GET /welcome 200 \d+ ms 127.0.0.1 'tests \(token\)'", log)
    token = live.http.headers["Authorization"].split()[1]
    for secret in (key_of(link), PASSWORD, login, token, "key-for-tests", "path-is-secret", webhook["secret"]):
        assert secret not in log


@one_database
def test_a_secret_that_an_error_quotes_is_hidden(site):
    quoted = f"{site.token('admin')} key-for-tests postgres://me:hunter22@db /welcome?key={'a' * 43}"
    assert without_secrets(quoted) == "jvb_[hidden] [hidden] postgres://me:[hidden]@db /welcome?key=[hidden]"


@one_database
def test_a_request_cannot_forge_a_line_of_the_log(site, caplog):
    token = site.token("viewer", name="two\nlines")
    with caplog.at_level(logging.INFO, "app.requests"):
        site.client().get("/projects/x%0AINFO/runs", headers={"Authorization": f"Bearer {token}"})
    (line,) = [record.getMessage() for record in caplog.records if record.name == "app.requests"]
    assert line.startswith("GET /projects/x%0AINFO/runs 404")
    assert "\n" not in line
