"""The OpenAPI schema: FastAPI's, with what it cannot know about tokens, roles and refusals."""

import json
import re
from collections import Counter
from functools import cache
from typing import Any

from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute

from app.core.kit.access import Permission, permission_of
from app.server import features
from jevboard.version import __version__

Json = dict[str, Any]

_ABOUT = (
    "Send a token as `Authorization: Bearer TOKEN`. Each operation's `x-role` is the least role that may call it, of "
    "reader, viewer, editor and admin; `x-whole-server` marks those that a token limited to a project may not call. "
    "A labeler may call only those whose description says so. "
    "A list is `{items, total}`, a page at a time with `limit` and `offset`. "
    "Ids are integers, shares are fractions from 0 to 1, and times are ISO 8601 in UTC."
)
_REFUSALS = {
    "400": "The request cannot be parsed.",
    "401": "There is no token, or it is unknown, expired or revoked.",
    "403": "The token's role is too low, or it is limited to a project.",
    "404": "There is no such thing, or it is in a project that the token cannot see.",
    "409": "The request is sound, but not as things stand.",
    "413": "The body is too large.",
    "422": "A field, a parameter or the file cannot be used.",
    "503": "The database cannot be reached or is busy, or this needs a worker and none is alive. Try again.",
}
_PROBLEM = {
    "type": "object",
    "required": ["line", "message"],
    "properties": {
        "line": {"anyOf": [{"type": "integer"}, {"type": "null"}], "description": "From 1, or null for the whole."},
        "message": {"type": "string"},
    },
}
_REFUSAL = {
    "type": "object",
    "required": ["detail"],
    "additionalProperties": False,
    "properties": {
        "detail": {"type": "string", "description": "What to change."},
        "problems": {
            "type": "array",
            "items": {"$ref": "#/components/schemas/Problem"},
            "description": "Each thing that is wrong with a file, or with a body that has several faults.",
        },
        "reasons": {"type": "array", "items": {"type": "string"}, "description": "With a 409, what stands in the way."},
    },
}
_REFUSED = {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}
_BYTES = {"schema": {"type": "string", "format": "binary"}}
# The sections follow the features, but start with the main job.
_LAST = ("serving", "webhooks", "removal", "jobs", "accounts", "team", "tokens", "operations")


@cache
def api_schema() -> Json:
    routes = [route.built for route in features.routes() if route.built.include_in_schema]
    schema = get_openapi(title="Jevboard", version=__version__, description=_ABOUT, routes=routes)
    plainer = {}
    for route in routes:
        for method in route.methods or ():
            operation = schema["paths"][route.path_format][method.lower()]
            plainer[f"Body_{operation['operationId']}"] = route.name.title().replace("_", "") + "Form"
            # Generated clients name their functions after this, so a route's function keeps its name once released.
            operation["operationId"] = route.name
            _describe_results(operation)
            _describe(operation, method, permission_of(route))

    shapes = schema["components"]["schemas"]
    del shapes["HTTPValidationError"], shapes["ValidationError"]
    shapes |= {"Problem": _PROBLEM, "Refusal": _REFUSAL}
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}]
    tags = dict.fromkeys(tag for route in sorted(routes, key=_lateness) for tag in route.tags)
    schema["tags"] = [{"name": tag} for tag in tags]
    return _renamed(schema, {name: plainer.get(name) or _plain(name) for name in shapes})


def _lateness(route: APIRoute) -> int:
    feature = route.endpoint.__module__.split(".")[-2]
    return _LAST.index(feature) if feature in _LAST else -1


def _describe(operation: Json, method: str, permission: Permission) -> None:
    operation["summary"] = operation["summary"].capitalize()
    operation["x-role"], operation["x-whole-server"] = permission.role, permission.whole_server
    if permission.role is None:
        operation["security"] = []
    else:
        limit = ", and a token that is not limited to a project" if permission.whole_server else ""
        needs = f"Needs {permission.needs}{limit}."
        operation["description"] = f"{operation.get('description', '')}\n\n{needs}"
    body, given = "requestBody" in operation, "parameters" in operation or "requestBody" in operation
    possible = {"400": body, "404": given, "409": given or method != "GET", "413": body, "422": given}
    responses = operation["responses"]
    responses.pop("422", None)
    for status, meaning in _REFUSALS.items():
        if possible.get(status, True):
            responses.setdefault(status, {"description": meaning})["content"] = _REFUSED
    responses["default"] = {"description": "Any other refusal.", "content": _REFUSED}


def _describe_results(operation: Json) -> None:
    """Describe what an operation answers in terms that generators of clients know: JSON, text or bytes."""
    for response in operation["responses"].values():
        content = response.get("content", {})
        for media_type, described in list(content.items()):
            if media_type == "application/json":
                described.get("schema", {}).pop("title", None)  # FastAPI's spells out the whole path
            elif media_type.startswith("text/"):
                described["schema"] = {"type": "string"}
            else:
                content[media_type] = content["application/octet-stream"] = _BYTES


def _plain(name: str) -> str:
    """Shorten a schema's name. Generated clients name their classes after it, so it must not spell out our modules."""
    if page := re.fullmatch(r"Page_(\w+)_", name):
        return f"{page[1]}Page"
    if namesake := re.fullmatch(r"(?:app|jevboard__\w+?)__([a-z]+).*__(.+)", name):
        return namesake[1].title() + namesake[2]
    return name


def _renamed(schema: Json, names: dict[str, str]) -> Json:
    taken = Counter(names.values())
    names = {old: new for old, new in names.items() if new != old and taken[new] == 1}
    shapes = schema["components"]["schemas"]
    for old, new in names.items():
        shapes[new] = shapes.pop(old) | {"title": new}
    schema["components"]["schemas"] = dict(sorted(shapes.items()))
    text = re.sub(r'(?<="#/components/schemas/)[^"]+', lambda old: names.get(old[0], old[0]), json.dumps(schema))
    return dict(json.loads(text))
