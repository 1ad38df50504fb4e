"""Limiting a user to some projects."""

import re

from tests.databases import one_database
from tests.signing_in import member, signed_in
from tests.team import tickets


def id_of(site, email):
    return next(user["id"] for user in site.get("/users")["items"] if user["email"] == email)


def change(site, email, expect=200, **body):
    return site.call("PATCH", f"/users/{id_of(site, email)}", expect, json=body)


def slugs(client):
    return [project["slug"] for project in client.get("/api/v1/projects").json()["items"]]


def test_a_limit_applies_from_the_next_request_and_can_be_lifted(site):
    for slug in "abc":
        site.project(slug)
    client = signed_in(site, "editor")
    assert slugs(client) == ["a", "b", "c"]

    change(site, "editor@example.com", projects={"a": "viewer", "b": "editor"})
    assert client.get("/api/v1/account").json()["projects"] == {"a": "viewer", "b": "editor"}
    assert slugs(client) == ["a", "b"]
    assert [client.patch(f"/api/v1/projects/{slug}", json={"name": slug}).status_code for slug in "abc"] == [
        403,
        200,
        404,
    ]
    assert client.post("/api/v1/projects", json={"slug": "d"}).status_code == 403

    assert change(site, "editor@example.com", disabled=False)["projects"] == {"a": "viewer", "b": "editor"}
    assert change(site, "editor@example.com", projects=None)["projects"] is None
    assert slugs(client) == ["a", "b", "c"]


@one_database
def test_pages_offer_what_the_role_in_their_project_allows(site):
    datasets = {slug: site.dataset(tickets(2), slug) for slug in "abc"}
    client = member(site, "kim@example.com", a="viewer", b="editor", c="labeler")
    offered = [
        f"/datasets/{datasets[slug]}/settings" in client.get(f"/datasets/{datasets[slug]}").text for slug in "ab"
    ]
    assert offered == [False, True]
    assert slugs(client) == ["a", "b"]
    assert 'href="/queues"' in client.get("/").text


def test_a_deleted_project_hands_on_neither_its_members_nor_its_log(site):
    site.dataset(tickets(2), "a", name="Of the first")
    client = member(site, "kim@example.com", a="admin")
    assert "Of the first" in client.get("/api/v1/audit").text
    site.call("DELETE", "/projects/a", 204)
    site.project("a")
    assert slugs(client) == []
    assert "You have no project yet" in client.get("/").text
    change(site, "kim@example.com", projects={"a": "admin"})
    assert [entry["action"] for entry in client.get("/api/v1/audit").json()["items"]] == ["member.added"]


def test_a_limited_user_is_never_an_admin_of_the_server(site):
    site.project("a")
    client = signed_in(site, "admin")
    assert "last admin" in change(site, "admin@example.com", 409, projects={"a": "admin"})["detail"]
    signed_in(site, "admin", "other@example.com")
    change(site, "admin@example.com", 404, projects={"nowhere": "admin"})
    assert change(site, "admin@example.com", projects={"a": "admin"})["role"] == "viewer"
    assert client.get("/api/v1/users").status_code == 403
    change(site, "admin@example.com", 409, role="admin")
    assert change(site, "admin@example.com", role="admin", projects=None)["role"] == "admin"


def test_the_access_page_saves_once_and_refuses_a_stale_form(site):
    site.project("a"), site.project("b")
    signed_in(site, "viewer")
    path = f"/admin/users/{id_of(site, 'viewer@example.com')}/access"
    was = re.search(r'name="was" value="(.*?)"', site.page(path))[1]
    form = {"was": was, "reach": "some", "role": "admin", "in.a": "editor", "in.b": ""}
    assert site.http.post(path, data=form).status_code == 303
    stale = site.http.post(path, data=form | {"reach": "all"})
    assert (stale.status_code, "the editor role in a" in stale.text) == (409, True)
    assert change(site, "viewer@example.com")["projects"] == {"a": "editor"}
