"""Who may call what, over every route there is."""

import pytest

from app.core.kit.access import api_router, permission_of
from app.core.kit.actors import ROLES
from tests.databases import one_database
from tests.everything import fill
from tests.receiver import LOOPBACK
from tests.team import jsonl, tickets
from tests.whole.routes import address, routes_of

OPEN = {"/healthz", "/readyz", "/sign-in", "/sign-in/oidc", "/sign-in/oidc/callback", "/sign-out", "/welcome"}
# A viewer may post to these, since they change nothing, or only the viewer's own password.
TRYING = (
    "/recommendations",
    "/explorer",
    "/estimate",
    "/config/plan",
    "/baselines/preview",
    "/thresholds/preview",
    "/account/password",
)
ADMINS = (
    "/users",
    "/tokens",
    "/invitations",
    "/password-resets",
    "/v1/audit/",
    "/erasures",
    "/admin",
    "/webhooks",
    "/deliveries",
    "/server",
)
SECRET = "CONFIDENTIAL"


def least_role(method, path):
    """The design's rules, stated apart from the routes' own declarations."""
    if path in OPEN or path.startswith("/static/"):
        return None
    if path.endswith(("/thresholds.json", "/thresholds/{revision}.json")):
        return "reader"
    if any(part in f"{path}/" for part in ADMINS) or (method, path) == ("DELETE", "/api/v1/projects/{slug}"):
        return "admin"
    if path.endswith("/text-retention") and method != "GET":
        return "admin"
    return "viewer" if method in ("GET", "HEAD") or path.endswith(TRYING) else "editor"


def is_intake(method, path):
    return (
        method == "POST"
        and path.startswith("/api/")
        and path.endswith(("/decisions", "/decisions/import", "/outcomes", "/traces"))
    )


def turned_away(response):
    signing_in = response.status_code == 303 and response.headers["location"].startswith("/sign-in")
    return response.status_code in (401, 403) or signing_in


def test_a_route_that_declares_no_permission_cannot_be_added():
    with pytest.raises(TypeError, match="exactly one permission"):
        api_router("Forgotten").get("/forgotten")(lambda: None)


@one_database
@pytest.mark.slow
def test_every_route_admits_its_role_and_turns_away_those_below(site):
    routes = routes_of(site.app)
    assert len(routes) > 200
    clients = {role: site.client(role) for role in (None, *ROLES)}
    rank = list(clients).index
    for method, path, route in routes:
        declared, least = permission_of(route).role, least_role(method, path)
        declared = "editor" if declared == "service" else declared
        assert rank(declared) >= rank(least), f"{method} {path} is open to {declared}"
        if least in (None, "reader") or (least == "viewer" and path.startswith("/api/") and "deletion" not in path):
            assert declared == least or path.endswith("/datasets/preview"), f"{method} {path} shuts out {least}"
        for role, client in clients.items():
            if path in ("/sign-out", "/sample", "/api/v1/sample") and rank(role) >= rank(declared):
                continue
            response = client.request(method, address(path, {"slug": "nowhere", "a": 1, "b": 2}))
            assert response.status_code < 500 or path == "/readyz", (method, path, role)
            if path not in OPEN and "/account" not in path:
                assert turned_away(response) == (rank(role) < rank(declared)), (
                    method,
                    path,
                    role,
                    response.status_code,
                )


@one_database
@pytest.mark.slow
def test_a_labeler_reaches_the_queues_and_their_own_account_and_nothing_else(site):
    client, editors = site.client("labeler"), ("/finish", "/settle", "/delete", "/new", "/items")
    for method, path, _ in routes_of(site.app):
        if least_role(method, path) is not None:
            manages = method == "DELETE" or path.endswith(editors) or (method == "POST" and path.endswith("/queues"))
            theirs = path == "/" or "/account" in path or ("/queue" in path and not manages)
            response = client.request(method, address(path, {"slug": "nowhere"}))
            assert (response.status_code == 403) != theirs or "/password" in path, (method, path)


@one_database
@pytest.mark.slow
def test_a_service_fetches_thresholds_and_sends_decisions_and_reads_nothing_else(site):
    client = site.client("service")
    for method, path, _ in routes_of(site.app):
        if (least := least_role(method, path)) is not None:
            response = client.request(method, address(path, {"slug": "nowhere"}))
            assert (response.status_code != 403) == (least == "reader" or is_intake(method, path)), (method, path)


@one_database
def test_a_write_from_another_site_is_refused_on_every_route(site):
    for method, path, _ in routes_of(site.app):
        if method not in ("GET", "HEAD"):
            for headers in ({"Sec-Fetch-Site": "cross-site"}, {"Origin": "https://elsewhere.example"}):
                response = site.http.request(method, address(path, {}), headers=headers)
                assert (response.status_code, "another site" in response.text) == (403, True), (method, path)


@one_database
@pytest.mark.slow
def test_a_token_for_one_project_reaches_no_other_through_any_id(site, receiver):
    site.set(webhook_allow=LOOPBACK)
    theirs, ours = fill(site, receiver, "theirs", SECRET, rows=120), fill(site, receiver, "ours", "x", rows=120)
    before = site.get("/audit")["total"]
    client, routes = site.client("admin", project="ours"), routes_of(site.app)

    for method, path, _ in routes:
        if "_id}" in path or "{slug}" in path:
            response = client.request(method, address(path, theirs))
            assert response.status_code in (403, 404), (method, path, response.status_code)
    assert site.get("/audit")["total"] == before + 1  # the token's own making

    # Their ids, one at a time, wherever a query, a form or a body could take one.
    foreign = {name: value for name, value in theirs.items() if name.endswith("_id") or name in ("a", "b")}
    foreign |= {"rival_of": theirs["run_id"], "from": theirs["question_set_id"], "project": "theirs"}
    usual = {name: ours[name] for name in ("dataset_id", "question_set_id", "run_id", "a", "b")}
    usual |= {"cron": "0 9 29 2 *", "target_accuracy": 0.8, "question": "mood", "position": 0, "label": "low"}
    usual |= {"size": 5}
    usual |= {"questions": {"mood": {"rules": [], "default": "low"}}}
    for method, path, route in routes:
        if method == "DELETE" or path.endswith(("/delete", "/remove", "/cancel")) or path.startswith("/static"):
            continue
        for name, response in tries(client, method, address(path, ours).partition("?")[0], route, usual, foreign):
            assert SECRET not in response.text, (method, path, name)
            if path.startswith("/api/") and method not in ("GET", "HEAD"):
                assert response.status_code in (403, 404), (method, path, name, response.text)
    site.work()
    for method, path, _ in routes:
        if method == "GET" and not path.startswith("/static"):
            assert SECRET not in client.get(address(path, ours)).text, path


def tries(client, method, url, route, usual, foreign):
    """A request for each of `foreign` that the route can take, with `usual` values for its other fields."""
    if method in ("GET", "HEAD"):
        declared = str(route.dependant)
        for name, value in foreign.items():
            if name in declared or not url.startswith("/api/"):
                yield name, client.get(url, params={"a": usual["a"], "b": usual["b"], "question": "mood", name: value})
    elif route.body_field is not None:
        fields = fields_of(route.body_field.field_info.annotation)
        for name in fields.keys() & foreign.keys():
            body = {key: usual[key] for key in usual if key in fields and key != "max_escalation"} | {
                name: foreign[name]
            }
            if "file" in fields:
                yield name, client.request(method, url, data=body, files={"file": ("rows.jsonl", jsonl(tickets(3)))})
            elif "project" not in fields:
                yield name, client.request(method, url, json=body)
    elif not url.startswith("/api/"):
        for name in ("dataset_id", "question_set_id", "rival_of"):
            form = {key: value for key, value in usual.items() if key != "questions"} | {name: foreign[name]}
            yield name, client.request(method, url, data=form)


def fields_of(annotation):
    model = next(kind for kind in (annotation, *getattr(annotation, "__args__", ())) if hasattr(kind, "model_fields"))
    return model.model_fields
