import re

import pytest
from fastapi.testclient import TestClient

from tests.databases import one_database
from tests.signing_in import PASSWORD, key_of


@one_database
@pytest.mark.parametrize("seen_prefix", ["", "/jev"], ids=["stripped", "kept"])
def test_behind_an_https_proxy_every_link_and_cookie_is_under_the_sub_path(site, seen_prefix):
    site.set(base_url="https://example.org/jev")
    proxy = TestClient(site.app, f"http://upstream:8000{seen_prefix}", follow_redirects=False)
    assert proxy.get("/admin/team").headers["location"] == "/jev/sign-in?next=%2Fadmin%2Fteam"

    link = site.post("/invitations", {"email": "ana@example.com", "role": "admin"})["url"]
    assert link.startswith("https://example.org/jev/welcome?key=")
    form = {"key": key_of(link), "password": PASSWORD}
    joined = proxy.post("/welcome", data=form, headers={"Origin": "https://example.org"})
    assert joined.headers["location"] == "/jev/"
    (login,) = [cookie for cookie in joined.headers.get_list("set-cookie") if cookie.startswith("jevboard_login=")]
    assert {"HttpOnly", "Secure", "Path=/jev/", "SameSite=lax"} <= set(login.split("; "))

    proxy.headers["Cookie"] = login.partition(";")[0]
    for path in ("/account", "/admin/team", "/admin/tokens", "/admin/audit", "/admin/server"):
        page = proxy.get(path)
        assert "default-src 'self'" in page.headers["content-security-policy"]
        targets = re.findall(r'(?:href|src|action)="([^"#]+)"', page.text)
        assert targets
        assert [target for target in targets if not target.startswith("/jev/")] == []
    stylesheet = proxy.get("/static/jevboard.css")
    assert (stylesheet.status_code, stylesheet.headers["cache-control"]) == (200, "public, max-age=31536000, immutable")
