"""Users who are limited to projects, over every route there is. test_access.py has strangers and the plain roles."""

import pytest

from app.core.kit.access import permission_of
from tests.everything import fill
from tests.receiver import LOOPBACK
from tests.signing_in import member
from tests.whole.routes import address, routes_of
from tests.whole.test_access import SECRET

# The roles that each permission lets in, stated apart from the code's own reckoning.
ENOUGH = {"admin": {"admin"}, "editor": {"admin", "editor"}}


@pytest.mark.slow
def test_every_route_takes_the_role_held_in_its_own_project_and_shows_no_other(site, receiver):
    site.set(webhook_allow=LOOPBACK)
    theirs, ours = fill(site, receiver, "theirs", SECRET, rows=120), fill(site, receiver, "ours", "x", rows=120)
    site.project("spare")
    routes = [(method, path, permission_of(route)) for method, path, route in routes_of(site.app)]
    routes = [route for route in routes if route[2].role]
    named = [route for route in routes if "_id}" in route[1] or "{slug}" in route[1]]

    for role in ("labeler", "viewer", "editor", "admin"):
        # Being an admin elsewhere gets them past the check at the door, so that the one in the project is what counts.
        client = member(site, f"{role}@example.com", ours=role, spare="admin")
        before = site.get("/audit")["total"]
        for method, path, needs in routes:
            enough = ENOUGH.get(needs.role, {"admin", "editor", "viewer"}) | ({"labeler"} if needs.labelers else set())
            allowed = role in enough and not needs.whole_server
            least = {"viewer" if needs.role == "reader" else needs.role, "labeler"}
            if not allowed or (method == "GET" and role in least):
                response = client.request(method, address(path, ours))
                assert SECRET not in response.text, (role, path)
                assert "theirs" not in response.text.replace(" theirs", ""), (role, path)
                if needs.whole_server or (method, path, needs) in named or path.endswith("/compare"):
                    expected = range(200, 400) if allowed else (403, 404)
                    assert response.status_code in expected, (role, method, path, response.status_code)
        assert site.get("/audit")["total"] == before

    client = member(site, "outsider@example.com", ours="admin")
    for method, path, _ in named:
        response = client.request(method, address(path, theirs))
        assert response.status_code in (403, 404), (method, path, response.status_code)
    for path in ("/api/v1/compare", "/api/v1/compare/rows", "/compare"):
        for pair in ({"a": ours["a"], "b": theirs["b"]}, {"a": theirs["a"], "b": ours["b"]}):
            assert client.get(address(path, pair)).status_code == 404
    assert client.get("/api/v1/results?project=theirs").status_code == 404
    assert client.get("/api/v1/audit?project=theirs").json()["total"] == 0
