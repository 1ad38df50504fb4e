import pytest

from tests.access.accounts.people import at_once, attempt, caller
from tests.databases import one_database
from tests.signing_in import PASSWORD, add_user, key_of, signed_in


def change(site, user_id, expect=200, **fields):
    return site.call("PATCH", f"/users/{user_id}", expect, json=fields)


def test_a_new_role_applies_to_a_login_at_once(site):
    browser = signed_in(site, "viewer")
    assert browser.post("/api/v1/projects", json={"slug": "desk"}).status_code == 403
    assert change(site, 1, role="editor") == site.get("/users/1")
    assert browser.post("/api/v1/projects", json={"slug": "desk"}).status_code == 201


def test_a_disabled_user_is_out_until_enabled_and_then_must_sign_in_again(site):
    browser = signed_in(site, "editor")
    reset = site.post("/password-resets", {"user_id": 1})
    change(site, 1, disabled=True)
    assert caller(browser) is None
    assert attempt(site.client(), "editor@example.com", PASSWORD) == 403
    site.page("/welcome", 404, key=key_of(reset["url"]))
    site.post("/password-resets", {"user_id": 1}, expect=409)
    change(site, 1, disabled=False)
    assert caller(browser) is None
    assert attempt(browser, "editor@example.com", PASSWORD) == 303


@pytest.mark.parametrize("removal", [{"role": "editor"}, {"disabled": True}])
def test_the_last_admin_stays_and_a_disabled_one_does_not_count(site, removal):
    add_user(site, "admin")
    add_user(site, "admin", "second@example.com")
    change(site, 2, disabled=True)
    assert "last admin" in change(site, 1, 409, **removal)["detail"]
    change(site, 2, disabled=False)
    change(site, 1, **removal)


def test_admins_removed_at_once_leave_one(site):
    for number in range(4):
        add_user(site, "admin", f"admin{number}@example.com")
    clients = [site.client("admin") for _ in range(4)]
    for _ in range(5):
        removals = [(client, number + 1) for number, client in enumerate(clients)]
        responses = at_once(lambda client, n: client.patch(f"/api/v1/users/{n}", json={"role": "viewer"}), removals)
        assert sorted(response.status_code for response in responses) == [200, 200, 200, 409]
        for number in range(4):
            change(site, number + 1, role="admin")


def test_every_change_of_access_is_in_the_audit_log_with_who_made_it(site):
    admin = signed_in(site)
    before = site.get("/audit")["total"]
    invited = admin.post("/api/v1/invitations", json={"email": "ben@example.com"}).json()
    site.client().post("/welcome", data={"key": key_of(invited["url"]), "password": PASSWORD})
    admin.post("/admin/users/2", data={"role": "editor"})
    admin.post("/admin/users/2", data={"role": "editor"})
    admin.post("/admin/users/2/reset")
    admin.post("/admin/users/2", data={"disabled": "true"})
    entries = site.get("/audit")["items"][:-before][::-1]
    assert [(entry["actor"], entry["action"], entry["detail"]) for entry in entries] == [
        ("admin@example.com", "user.invited", "ben@example.com, with the viewer role"),
        ("ben@example.com", "user.created", "ben@example.com, with the viewer role"),
        ("admin@example.com", "user.role_changed", "ben@example.com, from viewer to editor"),
        ("admin@example.com", "user.reset_link_made", "ben@example.com"),
        ("admin@example.com", "user.disabled", "ben@example.com"),
    ]
    assert site.get("/audit", actor="admin@example.com", action="user.disabled") == {"items": entries[-1:], "total": 1}
    assert site.get(f"/audit/{entries[0]['id']}") == entries[0]
    assert site.get("/audit", project="no\x00such")["total"] == 0


@one_database
def test_an_admin_who_steps_down_lands_on_a_page_that_they_can_see(site):
    browser = signed_in(site)
    assert "last admin" in browser.post("/admin/users/1", data={"role": "viewer"}).text
    add_user(site, "admin", "second@example.com")
    assert browser.post("/admin/users/1", data={"role": "viewer"}).headers["location"] == "/account"


@one_database
def test_markup_in_emails_and_token_names_stays_text(site):
    add_user(site, "viewer", '"><img/src=x>@example.com')
    site.post("/invitations", {"email": '"><img/src=y>@example.com'})
    site.token("viewer", name='"><img/src=z>')
    for path in ("/admin/team", "/admin/tokens", "/admin/audit"):
        html = site.page(path)
        assert "&lt;img/src" in html
        assert "<img/src" not in html


def test_ids_that_cannot_exist_are_not_found(site):
    for kind in ("users", "invitations", "password-resets", "tokens", "audit"):
        site.get(f"/{kind}/{10**30}", 404)
