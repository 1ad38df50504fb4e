"""Several endpoints, each with its own key, limits, price and cache."""

import json
import threading

import pytest

from app.core.db.engine import transaction
from app.core.db.tables.runs import Run
from app.core.settings import Settings, configure
from app.runs.asking.lifecycle import turn_for
from app.runs.asking.models import find_connection
from app.runs.asking.waits import SharedPacer
from app.server.operations.logs import without_secrets
from jevboard.errors import InputError
from jevboard.jev.settings import read_settings
from tests.experiments.workbench.steps import BETTER, board, first_run
from tests.gateway import gateway_settings
from tests.jev_server import JevServer, Response
from tests.team import eventually, plausible, tickets


def test_a_run_calls_its_connection_with_that_key_and_no_other(site, gateway):
    site.set(jev_headers={"X-Own": "for-the-default-alone"})
    first, second = site.run(tickets(3)), site.run(tickets(3), connection="gateway")
    assert (first["connection"], second["connection"]) == ("default", "gateway")
    for server, own, others in ((site.jev, "key-for-tests", "gateway-"), (gateway, "gateway-key-1", "for-t")):
        assert len(server.calls) == 3  # so neither took the other's answers
        assert {call.headers["Authorization"] for call in server.calls} == {f"Bearer {own}"}
        assert others not in json.dumps([call.headers for call in server.calls])
    assert gateway.calls[0].headers["X-Route"] == "gateway-header-1"


def test_a_connection_without_a_key_sends_none(site, gateway, monkeypatch):
    monkeypatch.setenv("JEVBOARD_CONNECTIONS", json.dumps({"open": {"url": gateway.url}}))
    configure(Settings())
    site.run(tickets(1), connection="open")
    assert "Authorization" not in gateway.calls[0].headers


def test_costs_and_estimates_use_the_connections_price_and_rate(site, gateway):
    ids = {"dataset_id": site.dataset(tickets(4)), "question_set_id": site.questions(), "connection": "gateway"}
    estimate = site.post("/projects/desk/runs/estimate", ids, 200)
    assert estimate["cost"] == pytest.approx(estimate["input_tokens"] * 2 / 1e6)
    assert estimate["seconds"] == 4 / 4000
    run = site.finish(site.post("/projects/desk/runs", ids)["id"])
    assert run["cost"] == pytest.approx(4 * 100 * 2 / 1e6)


def test_each_endpoint_has_its_own_version_behind_an_alias(site, gateway):
    gateway.version = "jev-1.15.0"
    ids = {"dataset_id": site.dataset(tickets(2)), "question_set_id": site.questions()}
    choices = [ids | {"connection": name} for name in ("default", "gateway")]
    for choice in choices:
        site.finish(site.post("/projects/desk/runs", choice)["id"])
    estimates = [site.post("/projects/desk/runs/estimate", choice, 200) for choice in choices]
    assert [(one["version"], one["cached"]) for one in estimates] == [("jev-1.14.0", 2), ("jev-1.15.0", 2)]


def test_headers_that_may_route_calls_keep_answers_apart_on_one_endpoint(site, monkeypatch):
    entries = {"same": {"url": site.jev.url}, "routed": {"url": site.jev.url, "headers": {"X-Provider": "other"}}}
    monkeypatch.setenv("JEVBOARD_CONNECTIONS", json.dumps(entries))
    configure(Settings())
    runs = [site.run(tickets(3), model="jev-1.14.0", connection=name) for name in ("default", "same", "routed")]
    assert [run["calls"] for run in runs] == [3, 0, 3]


def test_a_repeat_keeps_the_connection_unless_it_names_another(site, gateway):
    run = site.run(tickets(2), connection="gateway")
    assert site.post(f"/runs/{run['id']}/repeat")["connection"] == "gateway"
    moved = site.post(f"/runs/{run['id']}/repeat", {"connection": "default"})
    assert (moved["connection"], moved["price_per_million"]) == ("default", 0.042)


def test_connections_take_their_turns_in_lanes_of_their_own(site, gateway):
    ids = [site.start(tickets(1), connection=name) for name in ("default", "gateway", "gateway")]
    with transaction() as session:
        lanes = [turn_for(session.get(Run, id_)).lane for id_ in ids]
    assert lanes[0] != lanes[1] == lanes[2]


def test_an_unknown_connection_is_refused_with_the_known_ones(site, gateway):
    ids = {"dataset_id": site.dataset(tickets(1)), "question_set_id": site.questions(), "connection": "gatway"}
    for path in ("/projects/desk/runs", "/projects/desk/runs/estimate"):
        assert 'no connection "gatway", only default, gateway' in site.post(path, ids, 422)["detail"]


def test_a_run_whose_connection_was_removed_fails_and_resumes_once_it_is_back(site, gateway):
    run_id = site.start(tickets(2), connection="gateway")
    site.set(connections={})
    assert 'The connection "gateway" is no longer set' in site.finish(run_id, "failed")["error"]
    assert not site.jev.calls
    configure(Settings())
    site.post(f"/runs/{run_id}/resume", expect=200)
    assert site.finish(run_id)["calls"] == len(gateway.calls) == 2


def test_a_refusal_names_the_connections_own_variable_and_quotes_no_secret(site, gateway):
    gateway.fault = lambda call: Response(401, {"detail": f"{call.headers['Authorization']} {call.headers['X-Route']}"})
    error = site.finish(site.start(tickets(1), connection="gateway"), "failed")["error"]
    assert "(HTTP 401: Bearer [key] [key]). Set GATEWAY_KEY to a valid key." in error
    assert without_secrets("gateway-key-1, gateway-header-1") == "[hidden], [hidden]"


def test_connections_are_listed_and_tested_without_their_secrets(site, gateway):
    listed = site.get("/connections")["items"]
    host = gateway.url.removeprefix("http://")
    assert listed[1] == {"name": "gateway", "host": host, "rate_limit": 4000, "price_per_million": 2, "can_call": True}
    assert site.post("/server/connection-test?connection=gateway", expect=200)["ok"]
    assert (len(site.jev.calls), len(gateway.calls)) == (0, 1)
    page = site.page("/admin/server")
    assert host in page
    assert "gateway-" not in page


def test_someone_with_one_connection_is_offered_no_choice(site, gateway):
    site.start(tickets(1))
    paths = "/projects/desk/runs/new", "/projects/desk/monitors/new"
    assert all('name="connection"' in site.page(path) for path in paths)
    site.set(connections={})
    assert not any("connection" in site.page(path).lower() for path in paths)


def test_a_wait_that_one_connection_asks_for_holds_no_other(site, gateway):
    held, free = site.start(tickets(1), connection="gateway"), site.start(tickets(1))
    with transaction() as session:
        pacer = SharedPacer(session, find_connection("gateway"))
        pacer.hold(600, "HTTP 429")
        pacer.share(session)
    assert [bool(site.get(f"/runs/{id_}")["hold"]) for id_ in (held, free)] == [True, False]


def test_the_same_wording_on_another_connection_is_another_try_and_no_repeat(site, gateway):
    run = site.run(tickets(3))
    other = site.finish(site.post(f"/runs/{run['id']}/repeat", {"connection": "gateway"})["id"])
    ranked = board(site, run)
    assert (ranked["tries"], {one["connection"] for one in ranked["items"]}) == (2, {"default", "gateway"})
    assert not site.get("/compare", a=run["id"], b=other["id"])["repeat"]


def test_a_trial_and_its_full_run_ask_the_chosen_connection(site, gateway):
    run = first_run(site, 45)
    gateway.answer = site.jev.answer
    trial = site.post(f"/runs/{run['id']}/trials", BETTER | {"connection": "gateway"})
    site.work()
    assert "the connection's doing" in site.get(f"/trials/{trial['id']}")["result"]["warnings"][0]
    assert site.post(f"/trials/{trial['id']}/run")["connection"] == "gateway"
    assert site.post(f"/runs/{run['id']}/trials", BETTER)["connection"] == "default"
    site.set(connections={})
    assert "Run it all" not in site.page(f"/trials/{trial['id']}")


@pytest.mark.slow
def test_a_connection_that_does_not_answer_holds_up_no_other(live):
    release = threading.Event()
    with JevServer() as slow:
        slow.answer = plausible()
        slow.fault = lambda _: release.wait(25) and None
        live.environment |= gateway_settings(slow)
        live.serve()
        stuck = live.start(tickets(2), connection="gateway")
        eventually(lambda: slow.calls)
        assert live.run(tickets(20))["calls"] == 20
        assert live.get(f"/runs/{stuck}")["rows_done"] == 0
        release.set()
        live.finish(stuck)


HERE = "http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("{s3cret", "must be a JSON object"),
        (["s3cret"], "must be a JSON object"),
        ('{"a": {}, "a": {}}', "the same name twice"),
        ({"a": "s3cret"}, '"a" must be an object with a url'),
        ({"s3cret name": {"url": HERE}}, "the name of entry 1 must be"),
        ({"Default": {"url": HERE}}, "choose another name"),
        ({"a": {}}, 'in "a", url is missing'),
        ({"a": {"url": "s3cret.example"}}, 'in "a", url must be an address'),
        ({"a": {"url": "http://user:s3cret/@127.0.0.1"}}, 'in "a", url must be an address'),
        ({"a": {"url": "https://api.typesafe.ai"}}, 'in "a", key_env is missing'),
        ({"a": {"url": HERE, "key": "s3cret"}}, 'in "a", key is no field of a connection, which has url, key_env'),
        ({"a": {"url": HERE, "key_env": "NO_SUCH_KEY"}}, "the variable NO_SUCH_KEY that key_env names is not set"),
        ({"a": {"url": HERE, "key_env": "sk-s3cret"}}, "the variable that key_env names is not set"),
        ({"a": {"url": HERE, "key_env": "ODD_KEY"}}, "ODD_KEY that key_env names has characters that no key has"),
        ({"a": {"url": HERE, "headers": {"X": "s3cret\nmore"}}}, 'in "a", headers entry 1 has characters'),
        ({"a": {"url": HERE, "rate_limit": 0}}, 'in "a", rate_limit must be greater than 0'),
        ({"a": {"url": HERE, "price_per_million": True}}, 'in "a", price_per_million must be a valid number'),
    ],
)
def test_a_wrong_setting_is_named_in_one_line_without_its_value(monkeypatch, given, said):
    monkeypatch.setenv("ODD_KEY", "s3cret…")
    monkeypatch.setenv("JEVBOARD_CONNECTIONS", given if isinstance(given, str) else json.dumps(given))
    with pytest.raises(InputError) as refused:
        read_settings(Settings)
    line = str(refused.value)
    assert line.startswith("Wrong setting. JEVBOARD_CONNECTIONS: ")
    assert said in line
    assert "s3cret" not in line
    assert "\n" not in line
