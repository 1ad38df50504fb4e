"""Users for tests: one for each role, made through an invitation as real ones are."""

from urllib.parse import parse_qs, urlsplit

PASSWORD = "a long enough password"


def key_of(link):
    return parse_qs(urlsplit(link).query)["key"][0]


def add_user(team, role="admin", email=None):
    """Give `site` or `live` a user with PASSWORD, unless it has that one already. Returns the email."""
    email = email or f"{role}@example.com"
    invited = team.http.post("/api/v1/invitations", json={"email": email, "role": role})
    assert invited.status_code in (201, 409), invited.text
    if invited.status_code == 201:
        joined = team.http.post("/welcome", data={"key": key_of(invited.json()["url"]), "password": PASSWORD})
        assert joined.status_code == 303, joined.text
        team.http.cookies.clear()
    return email


def sign_in(page, live, role="admin"):
    """Sign the browser in through the form, as {role}@example.com. The server must be running. Ends on /account."""
    email = add_user(live, role)
    page.context.clear_cookies()
    page.goto(f"{live.url}/sign-in?next=/account")
    page.get_by_label("Email").fill(email)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(f"{live.url}/account")
    return email


def signed_in(site, role="admin", email=None):
    """A client of the app in this process, with a user's cookie and no token."""
    client = site.client()
    response = client.post("/sign-in", data={"email": add_user(site, role, email), "password": PASSWORD})
    assert response.status_code == 303, response.text
    return client


def member(site, email, **roles):
    """As `signed_in`, for a user who is limited to projects: a role for each slug."""
    invited = site.post("/invitations", {"email": email, "projects": roles})
    client = site.client()
    assert client.post("/welcome", data={"key": key_of(invited["url"]), "password": PASSWORD}).status_code == 303
    return client
