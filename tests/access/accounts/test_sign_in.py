from datetime import timedelta

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import update

from app.core.db.engine import transaction
from app.core.db.tables.accounts import Login
from app.core.db.tables.base import now
from app.core.kit.actors import LOGIN_COOKIE
from tests.access.accounts.people import attempt, caller
from tests.databases import one_database
from tests.signing_in import PASSWORD, add_user, signed_in


def holding(site, secret):
    return TestClient(site.app, cookies={LOGIN_COOKIE: secret})


def test_signing_in_again_replaces_the_login_and_signing_out_ends_it(site):
    browser = signed_in(site, "viewer")
    first = browser.cookies[LOGIN_COOKIE]
    assert attempt(browser, " Viewer@Example.com", PASSWORD) == 303
    second = browser.cookies[LOGIN_COOKIE]
    assert caller(holding(site, first)) is None
    assert caller(holding(site, second)) == ("viewer@example.com", "viewer")
    browser.post("/sign-out")
    assert LOGIN_COOKIE not in browser.cookies
    assert caller(holding(site, second)) is None


def test_a_login_expires(site):
    browser = signed_in(site)
    with transaction() as session:
        session.execute(update(Login).values(expires_at=now() - timedelta(seconds=1)))
    assert caller(browser) is None


def test_a_wrong_password_and_an_unknown_email_get_the_same_page(site):
    pages = []
    for email in (add_user(site), "nobody@example.com", "nul\x00@example.com"):
        response = site.client().post("/sign-in", data={"email": email, "password": "not the password"})
        assert response.status_code == 401
        assert "not the password" not in response.text
        pages.append(response.text.replace(email.replace("\x00", "␀"), ""))
    assert len(set(pages)) == 1


@one_database
def test_a_password_matches_however_its_accents_were_typed(site):
    browser = signed_in(site)
    change = {"current_password": PASSWORD, "new_password": "caf\u00e9 au lait, please"}
    assert browser.post("/api/v1/account/password", json=change).status_code == 204
    assert attempt(site.client(), "admin@example.com", "cafe\u0301 au lait, please") == 303


@one_database
def test_sign_in_returns_to_the_page_that_was_asked_for(site):
    email, browser = add_user(site), site.client()
    door = browser.get("/admin/audit?action=user.created&offset=0").headers["location"]
    assert 'name="next" value="/admin/audit?action=user.created&amp;offset=0"' in browser.get(door).text
    form = {"email": email, "password": PASSWORD, "next": "/admin/audit?action=user.created&offset=0"}
    assert browser.post("/sign-in", data=form).headers["location"] == form["next"]


@one_database
@pytest.mark.parametrize("base_url", [None, "http://testserver/jev"])
def test_sign_in_never_leads_off_the_site(site, base_url):
    email = add_user(site)
    site.set(base_url=base_url)
    prefix, browser = "/jev" if base_url else "", site.client()
    for wanted in (
        "https://other.example/",
        "//other.example",
        "/\\other.example",
        "/\t/other.example",
        "/x\r\nSet-Cookie: a=b",
        "/.//other.example",
        "/../other-app",
        "/%2E%2e/other-app",
        "javascript:alert(1)",
        ".other.example",
        "",
    ):
        posted = browser.post(f"{prefix}/sign-in", data={"email": email, "password": PASSWORD, "next": wanted})
        already_in = browser.get(f"{prefix}/sign-in", params={"next": wanted})
        assert posted.headers["location"] == already_in.headers["location"] == f"{prefix}/", wanted


def test_changing_the_password_keeps_this_browser_and_signs_out_the_others(site):
    here, there = signed_in(site, "viewer"), signed_in(site, "viewer")

    def change(current, new):
        return here.post("/account/password", data={"current_password": current, "new_password": new})

    assert "current password is wrong" in change("a wrong password", "a brand new password").text
    assert "Choose a password of 10" in change(PASSWORD, "short").text
    assert caller(there)
    assert change(PASSWORD, "a brand new password").status_code == 303
    assert caller(here)
    assert caller(there) is None
    assert attempt(there, "viewer@example.com", PASSWORD) == 401
    assert attempt(there, "viewer@example.com", "a brand new password") == 303


@one_database
def test_a_token_has_no_password_to_change(site):
    site.post("/account/password", {"current_password": "", "new_password": PASSWORD}, expect=403)


@one_database
@pytest.mark.parametrize(
    ("headers", "allowed"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, False),
        ({"Sec-Fetch-Site": "same-site", "Origin": "http://testserver"}, False),
        ({"Origin": "http://other.example"}, False),
        ({"Origin": "http://testserver.other.example"}, False),
        ({"Origin": "http://testserver:8443"}, False),
        ({"Origin": "null"}, False),
        ({"Sec-Fetch-Site": "same-origin"}, True),
        ({"Origin": "http://testserver"}, True),
        ({}, True),
    ],
)
def test_a_write_from_another_site_changes_nothing(site, headers, allowed):
    browser = signed_in(site)
    browser.headers.update(headers)
    statuses = [
        browser.post("/admin/team", data={"email": "ben@example.com"}).status_code,
        browser.post("/api/v1/projects", json={"slug": "desk"}).status_code,
        browser.patch("/api/v1/users/1", json={}).status_code,
        attempt(browser, "admin@example.com", PASSWORD),
    ]
    assert statuses == ([303, 201, 200, 303] if allowed else [403] * 4)
    assert site.get("/invitations")["total"] == site.get("/projects")["total"] == allowed
    assert browser.get("/account").status_code == 200
