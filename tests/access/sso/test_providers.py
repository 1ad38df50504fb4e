"""Each provider's claims, in the shape that its documentation gives, sent by a provider on loopback."""

import pytest

from app.access.sso import claims
from tests.databases import one_database

pytestmark = one_database

KIM = {"email": "kim@example.com", "email_verified": True}


@pytest.mark.slow
def test_google_vouches_for_a_company_address_only_with_its_hosted_domain(site, provider, sign_on, monkeypatch):
    monkeypatch.setattr(claims, "GOOGLE_ISSUER", provider.url)
    assert sign_on("personal", email="admin@example.com", email_verified=True) == 409
    site.set(oidc_domains="example.com")
    assert sign_on("personal", **KIM) == sign_on("other", **KIM, hd="elsewhere.example") == 403
    assert sign_on(**KIM, hd="example.com")["role"] == "viewer"
    site.set(oidc_domains="")
    site.post("/invitations", {"email": "lee@gmail.com", "role": "editor"})
    assert sign_on("lee", email="lee@gmail.com", email_verified=True)["role"] == "editor"


def test_okta_verifies_the_address_in_userinfo_alone(site, provider, sign_on):
    provider.withheld = ("email_verified", "groups")
    site.set(oidc_domains="example.com")
    assert sign_on(email="kim@example.com", email_verified=False) == 403
    assert sign_on(**KIM, groups=["Everyone"])["projects"] is None
    provider.forged = {"email": "admin@example.com"}  # UserInfo then speaks of another address than the token
    assert sign_on("lee", email="lee@example.com", email_verified=True) == 403


def test_entra_verifies_the_owner_of_the_domain(site, sign_on):
    site.set(oidc_domains="example.com", oidc_role_claim="roles")
    assert sign_on(email="kim@example.com") == sign_on(email="kim@example.com", xms_edov=False) == 403
    assert sign_on(email="kim@example.com", xms_edov=True, roles=["editor"])["role"] == "editor"


def test_entra_sends_a_pointer_in_place_of_too_many_groups(site, sign_on):
    group = "0760b6cf-0000-4000-8000-000000000001"
    site.set(oidc_role_claim="groups", oidc_roles={group: "editor"})
    kim = sign_on(email="kim@example.com", groups=[group])
    overage = {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "https://graph.example"}}}
    for allowed in ("", group):
        site.set(oidc_groups=allowed)
        assert sign_on(email="kim@example.com", **overage) == 403
        assert "too many groups" in sign_on.response.text
    assert site.get(f"/users/{kim['user_id']}")["role"] == "editor"


@pytest.mark.usefixtures("sign_on")
def test_entra_for_every_tenant_is_refused_before_anyone_is_sent_there(site, provider):
    provider.issuer = "https://login.microsoftonline.com/{tenantid}/v2.0"
    assert "their own tenant" in site.page("/sign-in/oidc", 403)


def test_keycloak_nests_its_roles_and_leaves_them_out_until_they_are_mapped(site, sign_on):
    site.set(oidc_domains="example.com", oidc_role_claim="realm_access.roles")
    assert sign_on(**KIM)["role"] == "viewer"
    assert sign_on(**KIM, realm_access={"roles": ["offline_access", "editor"]})["role"] == "editor"
    assert sign_on(**KIM) == 403
    assert sign_on(**KIM, realm_access={"roles": ["offline_access"]})["role"] == "viewer"


def test_authentik_verifies_no_address_and_sends_groups(site, provider, sign_on):
    provider.issuer = provider.url + "/"
    kim = {"email": "kim@example.com", "email_verified": False, "groups": ["ml"]}
    site.set(oidc_domains="example.com")
    assert sign_on(**kim) == 403
    assert "does not vouch for your address" in sign_on.response.text
    site.set(oidc_groups="ml")
    assert sign_on(**kim)["projects"] is None
