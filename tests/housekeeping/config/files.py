"""Files of projects, and the routes that take them."""

from ruamel.yaml import YAML

from tests.manual import snippet

EXAMPLE = snippet("reference/projects-as-a-file.md", "projects:")
# The `names` fixture resolves no such host, and no test sends to it.
ADDRESSES = {"ROUTING_SLACK": "https://chat.test/private-path", "PAGER_WEBHOOK": "https://pager.test/private-path"}


def send(client, verb, file, expect=200, variables=ADDRESSES, **more):
    response = client.post(f"/api/v1/config/{verb}", json={"file": file, "variables": variables, **more})
    assert response.status_code == expect, response.text
    assert "private-path" not in response.text
    return response.json()


def plan(site, file, expect=200, **more):
    return send(site.http, "plan", file, expect, **more)


def apply(site, file, expect=200, **more):
    return send(site.http, "apply", file, expect, **more)


def export(client, *slugs):
    response = client.get("/api/v1/config", params={"project": slugs})
    assert response.status_code == 200, response.text
    return response.text


def loaded(text):
    return YAML(typ="safe", pure=True).load(text)


def summaries(planned):
    return [change["summary"] for change in planned["changes"]]


def problems(refusal):
    return [(problem["line"], problem["message"]) for problem in refusal["problems"]]


def desk(*lines):
    """A file whose third line is the first of these."""
    return "projects:\n  desk:\n" + "".join(f"    {line}\n" for line in lines)
