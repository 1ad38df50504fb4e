import json
import re

import jsonschema_rs
import pytest
from playwright.sync_api import expect

from app.core.kit.access import permission_of
from app.projects.webhooks.events import MEANINGS
from app.server.web.api_schema import api_schema
from tests.databases import one_database
from tests.manual import reference
from tests.server.routes_page import routes_page
from tests.signing_in import sign_in
from tests.team import tickets
from tests.whole.routes import routes_of


def served(app):
    """The method, path and role of each route of the API that the app really has."""
    routes = [(*named, permission_of(route)) for *named, route in routes_of(app)]
    return {
        (method, path.removeprefix("/api/v1"), permission.role + "*" * permission.whole_server)
        for method, path, permission in routes
        if path.startswith("/api/v1/") and method != "HEAD"
    }


def operations(schema):
    return [(method, path, spec) for path, methods in schema["paths"].items() for method, spec in methods.items()]


@pytest.mark.slow
def test_the_schema_lists_every_route_with_its_role_and_no_other(app):
    listed = {
        (method.upper(), path.removeprefix("/api/v1"), spec["x-role"] + "*" * spec["x-whole-server"])
        for method, path, spec in operations(api_schema())
    }
    assert listed == served(app)


@pytest.mark.slow
def test_the_manual_lists_every_route():
    assert reference("routes.md") == routes_page(), "Run: python -m tests.server.routes_page"


def test_every_event_is_documented():
    assert set(re.findall(r"^\| `(\w+\.\w+)` \|", reference("webhooks.md"), re.M)) == {
        *MEANINGS,
        "webhook.test",
    }


@pytest.mark.slow
def test_every_operation_has_a_sentence_and_its_own_name_and_every_reference_leads_somewhere():
    schema = api_schema()
    specs = [spec for _, _, spec in operations(schema)]
    assert [spec["operationId"] for spec in specs if not spec["description"].split("\n")[0]] == []
    assert len({spec["operationId"] for spec in specs}) == len(specs)
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(schema))) == set(
        schema["components"]["schemas"]
    )


@one_database
def test_the_schema_and_its_page_take_a_viewer(site):
    for role, statuses in ((None, [401, 303]), ("reader", [403, 403]), ("viewer", [200, 200])):
        client = site.client(role)
        assert [client.get(path).status_code for path in ("/openapi.json", "/api-reference")] == statuses


@one_database
@pytest.mark.slow
def test_real_refusals_are_as_the_schema_describes_them(site):
    schema = site.http.get("/openapi.json").json()
    assert schema["components"]["securitySchemes"][next(iter(schema["security"][0]))]["scheme"] == "bearer"
    run = site.run(tickets(300))
    site.publish(run)
    upload, bad_file = (
        ("post", "/api/v1/projects/{slug}/datasets"),
        {"file": ("rows.jsonl", b'{"state": "a"}\n{nope\n')},
    )
    refusals = [
        (upload, site.client().post("/api/v1/projects/desk/datasets")),
        (upload, site.client("viewer").post("/api/v1/projects/desk/datasets")),
        (upload, site.http.post("/api/v1/projects/gone/datasets", files=bad_file)),
        (upload, site.http.post("/api/v1/projects/desk/datasets", files=bad_file)),
        (("delete", "/api/v1/runs/{run_id}"), site.http.delete(f"/api/v1/runs/{run['id']}")),
    ]
    for (method, path), response in refusals:
        described = schema["paths"][path][method]["responses"][str(response.status_code)]
        shape = described["content"]["application/json"]["schema"] | {"components": schema["components"]}
        jsonschema_rs.validate(shape, response.json())
    assert [response.status_code for _, response in refusals] == [401, 403, 404, 422, 409]
    assert {field for _, response in refusals for field in response.json()} == {"detail", "problems", "reasons"}


@one_database
def test_the_page_lists_every_operation_and_tries_one_out_under_a_path_prefix(live, page):
    live.serve("--no-worker")
    sign_in(page, live, "editor")
    page.emulate_media(color_scheme="dark")
    page.goto(f"{live.url}/api-reference")
    expect(page.locator(".opblock")).to_have_count(len(operations(api_schema())))
    create = page.locator("#operations-Projects-create_project")
    create.get_by_text("Create project").click()
    create.get_by_role("button", name="Try it out").click()
    create.locator("textarea").fill('{"slug": "tried"}')
    create.get_by_role("button", name="Execute").click()
    expect(create.locator(".live-responses-table .response .response-col_status")).to_contain_text("201")
    assert live.get("/projects/tried")["slug"] == "tried"
