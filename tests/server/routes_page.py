"""The manual's list of routes. `python -m tests.server.routes_page` writes it from the OpenAPI schema."""

from app.server.web.api_schema import api_schema
from tests.manual import REFERENCE

_INTRODUCTION = """# Routes

This page is generated from the code by `python -m tests.server.routes_page`. Your server describes each route and its
fields at `/api-reference`, and [The API](api.md) has the conventions. Generated clients name a function after the id.

Routes are under `/api/v1`, and `P` stands for `/projects/{slug}`. The role is the least that may call the route, except
that a `service` route is closed to viewers. A star means that the caller must not be limited to projects. A `labeler`
may also call the routes that label a queue.
"""


def routes_page():
    schema = api_schema()
    lines = {tag["name"]: [] for tag in schema["tags"]}
    for path, operations in schema["paths"].items():
        short = path.removeprefix("/api/v1").replace("/projects/{slug}/", "P/")
        for method, operation in operations.items():
            role = operation["x-role"] + "*" * operation["x-whole-server"]
            row = f"| `{method.upper()} {short}` | {role} | `{operation['operationId']}` |\n"
            lines[operation["tags"][0]].append(row)
    tables = (f"\n## {tag}\n\n| Route | Role | Id |\n|---|---|---|\n{''.join(rows)}" for tag, rows in lines.items())
    return _INTRODUCTION + "".join(tables)


if __name__ == "__main__":
    (REFERENCE / "routes.md").write_text(routes_page(), "utf-8")
