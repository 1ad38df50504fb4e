"""Who gets in through the provider, as whom, and with what role."""

import base64
import hashlib
from urllib.parse import parse_qsl, urlsplit

import pytest

from app.core.settings import Settings
from jevboard.errors import InputError
from jevboard.jev.settings import read_settings
from tests.databases import one_database
from tests.live import free_port
from tests.signing_in import PASSWORD, key_of, signed_in

KIM = {"email": "kim@example.com", "email_verified": True}


def test_a_user_is_known_by_issuer_and_subject_whatever_their_email(sign_on):
    first = sign_on(**KIM)
    assert sign_on(email="renamed@example.com")["user_id"] == first["user_id"]
    assert sign_on("another", **KIM) == 409


@one_database
def test_the_code_is_redeemed_with_the_verifier_of_its_challenge(sign_on, provider):
    sign_on(query={"next": "//elsewhere.example"}, **KIM)
    sent, verifier = dict(parse_qsl(urlsplit(sign_on.address).query)), provider.asked[0]["code_verifier"]
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    assert (sent["code_challenge_method"], sent["code_challenge"]) == ("S256", challenge)
    assert sign_on.response.headers["location"] == "/"


def test_with_no_rule_a_newcomer_has_no_project(sign_on):
    assert sign_on(**KIM)["projects"] == {}


@pytest.mark.slow
def test_an_allowed_domain_or_group_is_needed_at_every_sign_in(site, sign_on):
    site.set(oidc_domains="Example.com", oidc_groups="ml team, support")
    assert sign_on(email="kim@example.com") == 403
    assert sign_on(email="kim@example.com.elsewhere.example", email_verified=True, groups=["ml"]) == 403
    assert sign_on(**KIM)["projects"] is None
    assert sign_on("lee", email="lee@elsewhere.example", groups=["ml team"])["role"] == "viewer"
    assert sign_on("lee", email="lee@elsewhere.example", groups=[]) == 403


@pytest.mark.slow
def test_the_role_follows_its_claim_but_the_last_admin_stays(site, sign_on):
    site.set(oidc_role_claim="realm.roles", oidc_roles={"leads": "admin", "ml": "editor"})
    assert sign_on(**KIM, realm={"roles": ["ml", "leads"]})["role"] == "admin"
    assert sign_on(**KIM, realm={"roles": "ml"})["role"] == "editor"
    assert sign_on(**KIM, realm={"roles": ["admin"]})["role"] == "viewer"
    assert sign_on("boss", email="admin@example.com", email_verified=True)["role"] == "admin"


def test_a_missing_role_claim_neither_changes_a_role_nor_confirms_one(site, sign_on):
    site.set(oidc_role_claim="roles")
    path = f"/users/{sign_on(**KIM, roles=['editor'])['user_id']}"
    assert sign_on(**KIM) == 403
    assert "sent no “roles” claim" in sign_on.response.text
    assert (site.get(path)["role"], site.get(path)["role_source"]) == ("editor", "claim")
    assert "<code>roles</code> claim" in site.http.get("/admin/team").text
    assert site.call("PATCH", path, 200, json={"role": "editor"})["role_source"] == "jevboard"
    assert sign_on(**KIM)["role"] == sign_on(**KIM, roles=[])["role"] == "editor"


def test_a_labeler_is_widened_neither_by_the_default_role_nor_against_an_invitation(site, sign_on):
    site.set(oidc_role_claim="roles")
    site.post("/invitations", {"email": "kim@example.com", "role": "labeler"})
    assert sign_on(**KIM)["role"] == sign_on(**KIM, roles=["viewer"])["role"] == "labeler"
    assert sign_on("lee", email="lee@example.com", roles=["labeler"])["role"] == "labeler"
    assert sign_on("lee", email="lee@example.com", roles=[])["role"] == "labeler"


def test_the_only_admin_who_can_sign_in_stays_one(site, sign_on):
    site.set(oidc_role_claim="roles", password_sign_in="off")
    kim = sign_on(**KIM, roles=["admin"])
    assert sign_on(**KIM)["role"] == sign_on(**KIM, roles=["viewer"])["role"] == "admin"
    site.call("PATCH", f"/users/{kim['user_id']}", 409, json={"role": "viewer"})


@pytest.mark.slow
def test_an_account_is_taken_up_by_a_verified_email_or_by_its_own_user(site, sign_on):
    assert sign_on(email="admin@example.com", email_verified=False) == 409
    assert sign_on("boss", email="Admin@example.com", email_verified=True)["role"] == "admin"
    editor = sign_on("lee", signed_in(site, "editor"), {"connect": 1}, email="lee@elsewhere.example")
    assert sign_on("lee")["name"] == editor["name"] == "editor@example.com"

    site.call("PATCH", f"/users/{editor['user_id']}", 200, json={"disabled": True})
    assert sign_on("lee") == 403
    assert not site.call("PATCH", f"/users/{editor['user_id']}", 200, json={"disconnect_sso": True})["single_sign_on"]


def test_an_invitation_is_used_through_its_link_or_a_verified_email(site, sign_on):
    site.project("a")
    site.post("/invitations", {"email": "kim@example.com", "projects": {"a": "editor"}})
    link = site.post("/invitations", {"email": "lee@example.com", "role": "labeler"})["url"]
    assert sign_on(**KIM)["projects"] == {"a": "editor"}
    assert sign_on("lee", email="lee@example.com") == 409
    assert sign_on("lee", query={"key": key_of(link)})["role"] == "labeler"
    assert site.get("/invitations")["total"] == 0


@one_database
def test_with_passwords_off_none_is_taken_or_set(site, sign_on):
    link = site.post("/invitations", {"email": "lee@example.com"})["url"]
    site.set(password_sign_in="off")
    client = site.client()
    assert client.post("/sign-in", data={"email": "admin@example.com", "password": PASSWORD}).status_code == 403
    assert client.post("/welcome", data={"key": key_of(link), "password": PASSWORD}).status_code == 403
    site.post("/password-resets", {"user_id": 1}, 403)


@one_database
def test_a_provider_that_is_away_is_said_to_be(site):
    site.set(oidc_issuer=f"http://127.0.0.1:{free_port()}", oidc_client_id="jevboard")
    assert "cannot be reached" in site.page("/sign-in/oidc", 502)


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("OIDC_ISSUER", "https://id.example", "CLIENT_ID: must be set together"),
        ("OIDC_ISSUER", "http://id.example", "must start with https"),
        ("OIDC_ROLES", "leads=admin", "must be a JSON object"),
        ("PASSWORD_SIGN_IN", "off", "can be off only"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, name, value, said):
    monkeypatch.setenv(f"JEVBOARD_{name}", value)
    with pytest.raises(InputError, match=said):
        read_settings(Settings)
