from datetime import timedelta

import pytest
from sqlalchemy import select, update

from app.access.accounts.links import first_admin_link
from app.core.db.engine import transaction
from app.core.db.tables.accounts import Link, User
from app.core.db.tables.base import Base, now
from tests.access.accounts.people import at_once, attempt, caller
from tests.databases import one_database
from tests.signing_in import PASSWORD, add_user, key_of, signed_in


def setup_key():
    with transaction() as session:
        link = first_admin_link(session)
    return link and key_of(link)


def use(client, key, email="ana@example.com", password=PASSWORD):
    return client.post("/welcome", data={"key": key, "email": email, "password": password})


def test_the_first_link_creates_an_admin_once_and_ends_the_others(site):
    first, second, browser = setup_key(), setup_key(), site.client()
    assert "Nobody has an account yet" in browser.get("/sign-in").text
    assert use(browser, first, " Ana@Example.com ").status_code == 303
    assert caller(browser) == ("ana@example.com", "admin")
    assert [use(site.client(), key, "eve@example.com").status_code for key in (first, second, "")] == [404] * 3
    assert setup_key() is None
    assert site.get("/users")["total"] == 1


def test_of_several_who_use_first_admin_links_at_once_one_gets_in(site):
    tries = [(site.client(), setup_key(), f"user{number}@example.com") for number in range(4)]
    assert sorted(response.status_code for response in at_once(use, tries)) == [303, 404, 404, 404]
    assert site.get("/users")["total"] == 1


@one_database
@pytest.mark.parametrize(
    ("email", "password", "said"), [("ana", PASSWORD, "name@example.com"), ("ana@example.com", "short", "10 to")]
)
def test_a_refused_form_keeps_the_email_and_the_link(site, email, password, said):
    key = setup_key()
    refused = use(site.client(), key, email, password)
    assert refused.status_code == 422
    assert said in refused.text
    assert f'value="{email}"' in refused.text
    assert password not in refused.text
    assert use(site.client(), key).status_code == 303


def test_an_invitation_fixes_the_email_and_the_role(site):
    invited = site.post("/invitations", {"email": "ben@example.com", "role": "editor"})
    listed = {name: value for name, value in invited.items() if name != "url"}
    assert site.get("/invitations") == {"items": [listed], "total": 1}
    assert site.get(f"/invitations/{invited['id']}") == listed
    browser = site.client()
    form = {"key": key_of(invited["url"]), "email": "eve@example.com", "role": "admin", "password": PASSWORD}
    assert browser.post("/welcome", data=form).status_code == 303
    assert caller(browser) == ("ben@example.com", "editor")
    assert site.get("/invitations")["total"] == 0
    assert "already has an account" in site.post("/invitations", {"email": "BEN@example.com"}, expect=409)["detail"]


@one_database
def test_reader_is_for_tokens_alone(site):
    assert "role" in site.post("/invitations", {"email": "ben@example.com", "role": "reader"}, expect=422)["detail"]
    add_user(site, "viewer")
    site.call("PATCH", "/users/1", 422, json={"role": "reader"})


def test_a_link_dies_when_replaced_withdrawn_or_old(site):
    replaced, withdrawn = (site.post("/invitations", {"email": "ben@example.com"}) for _ in range(2))
    assert use(site.client(), key_of(replaced["url"])).status_code == 404
    site.call("DELETE", f"/password-resets/{withdrawn['id']}", 404)
    site.call("DELETE", f"/invitations/{withdrawn['id']}", 204)
    assert use(site.client(), key_of(withdrawn["url"])).status_code == 404
    old = site.post("/invitations", {"email": "ben@example.com"})
    with transaction() as session:
        session.execute(update(Link).values(expires_at=now() - timedelta(seconds=1)))
    assert "used or has expired" in site.page("/welcome", 404, key=key_of(old["url"]))
    assert site.get("/invitations")["total"] == 0


def test_a_reset_sets_the_password_once_and_ends_every_login(site):
    elsewhere = signed_in(site, "editor")
    key = key_of(site.post("/password-resets", {"user_id": 1})["url"])
    assert site.get("/password-resets")["total"] == 1
    assert caller(elsewhere)
    assert use(site.client(), key, password="a different password").status_code == 303
    assert caller(elsewhere) is None
    assert use(site.client(), key, password="a third long password").status_code == 404
    assert attempt(site.client(), "editor@example.com", PASSWORD) == 401
    assert attempt(site.client(), "editor@example.com", "a different password") == 303


def test_a_demoted_admin_cannot_come_back_through_a_link_that_they_made(site):
    add_user(site, "admin")
    leaver = signed_in(site, "admin", "leaver@example.com")
    link = leaver.post("/api/v1/invitations", json={"email": "spare@example.com", "role": "admin"}).json()["url"]
    site.call("PATCH", "/users/2", 200, json={"role": "viewer"})
    assert use(site.client(), key_of(link)).status_code == 404


def test_revoking_a_token_ends_the_links_that_it_made(site):
    leaked = site.post("/tokens", {"name": "leaked", "role": "admin"})
    bearer = {"Authorization": f"Bearer {leaked['token']}"}
    site.call("POST", "/invitations", 201, json={"email": "eve@example.com", "role": "admin"}, headers=bearer)
    site.post("/invitations", {"email": "ben@example.com"})
    site.post(f"/tokens/{leaked['id']}/revoke", expect=200)
    assert [link["email"] for link in site.get("/invitations")["items"]] == ["ben@example.com"]


@one_database
def test_the_team_page_warns_when_a_link_has_the_bound_address_and_the_admin_came_by_another(site):
    def warned(host):
        page = site.http.post("/admin/team", data={"email": "a@b"}, headers={"Host": host}, follow_redirects=True)
        return "JEVBOARD_BASE_URL" in page.text

    assert warned("board.example:8000")
    assert not warned("127.0.0.1:8000")
    site.set(base_url="https://example.org")
    assert not warned("upstream:8000")


def test_no_secret_is_stored_as_it_is(site, database):
    browser, token = signed_in(site), site.token("viewer")
    key = key_of(site.post("/invitations", {"email": "ben@example.com"})["url"])
    attempt(site.client(), "a password in the wrong field", "")
    with transaction() as session:
        assert session.scalar(select(User.password_hash)).startswith("$argon2id$")
        stored = repr([session.execute(select(table)).all() for table in Base.metadata.tables.values()])
    assert "ben@example.com" in stored
    for secret in (PASSWORD, token, key, browser.cookies["jevboard_login"], "in the wrong field"):
        assert secret not in stored
