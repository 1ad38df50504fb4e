import time

from playwright.sync_api import expect

from tests.browser import assert_accessible
from tests.databases import one_database


@one_database
def test_only_a_sound_answer_signs_in_and_a_command_gets_back_in(live, browser, provider):
    live.environment |= {
        "JEVBOARD_OIDC_ISSUER": provider.url,
        "JEVBOARD_OIDC_CLIENT_ID": "jevboard",
        "JEVBOARD_OIDC_CLIENT_SECRET": "a client secret",
        "JEVBOARD_OIDC_ROLE_CLAIM": "roles",
        "JEVBOARD_PASSWORD_SIGN_IN": "off",
    }
    live.serve("--no-worker")
    provider.knows("kim", email="kim@example.com", roles=["admin"])
    page = browser.new_page()
    # The provider's page names a stylesheet on the internet.
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())

    def sign_on(*, state=None, **forged):
        provider.forged = forged
        page.goto(f"{live.url}/account")
        expect(page.get_by_label("Password")).to_have_count(0)
        page.get_by_role("link", name="Use single sign-on").click()
        page.wait_for_url(f"{provider.url}/**")
        if state:
            page.goto(page.url.replace("state=", f"state={state}"))
        page.get_by_placeholder("sub").fill("kim")
        page.get_by_role("button", name="Authorize").click()

    sign_on(state="wrong")
    expect(page.get_by_role("alert")).to_contain_text("did not begin in this browser")
    assert_accessible(page)
    for claim, value in {"nonce": "x", "aud": ["another"], "iss": "https://x.example", "exp": time.time() - 99}.items():
        sign_on(**{claim: value})
        expect(page.get_by_role("alert")).to_contain_text("was not accepted")
        refusal = [line for line in live.log.read_text().splitlines() if "was refused" in line][-1]
        assert claim in refusal.partition("refused")[2]
    assert live.get("/users")["total"] == 0

    sign_on()
    expect(page.get_by_text("Signed in as kim@example.com, with the admin role.")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()

    link = live.command("user", "sign-in-link", "kim@example.com", check=True).stdout.strip()
    page.goto(link)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("You are signed in as kim@example.com.")).to_be_visible()
    assert page.goto(link).status == 404
    assert "a client secret" not in live.log.read_text()
    page.close()
