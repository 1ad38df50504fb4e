"""The public surface as one fact a line. `python -m tests.surface.facts` records it for a release.

Only what the manual shows is recorded. That takes in the whole API, whose reference is part of the manual, and leaves
out the addresses of pages and forms.
"""

import builtins
import inspect
import re
import sys
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import get_args

import typer

import jevboard
from app.core.kit.access import permission_of
from app.core.settings import Settings
from app.projects.webhooks.events import MEANINGS
from app.server.cli.main import command_line
from app.server.web.api_schema import api_schema
from app.server.web.factory import create_app
from tests.whole.routes import routes_of

ROOT = Path(__file__).parents[2]
RELEASED = Path(__file__).with_name("released.txt")
# Between what is called and what a caller has to give it. Nothing released may gain such a fact.
NEEDS = " needs "
# The manual leaves the prefix off the API's routes, so an address alone does not tell a page from a route.
_OUTSIDE_THE_API = ("/healthz", "/readyz", "/metrics", "/openapi.json", "/api-reference", "/sign-in/oidc/callback")


def facts(app, shown=lambda name: True):
    """Return the facts about the API, and about whatever else has a name that is `shown`."""
    return {
        *package(jevboard, shown),
        *package(import_module("jevboard_client"), shown),
        *javascript_client(shown),
        *command("jevboard", typer.main.get_command(command_line()), shown),
        *settings(shown),
        *routes(app),
        *api(),
        *(f"event {name}" for name in MEANINGS if shown(name)),
    }


def in_the_manual():
    """Return a function that says whether the manual's code spans and examples use a name or a flag."""
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("clients/*/README.md")]
    text = "\n".join(page.read_text("utf-8") for page in pages if page.name != "architecture.md")
    code = " ".join(re.findall(r"```.+?```|`[^`]+`", text, re.DOTALL))
    return lambda name: re.search(rf"(?<![\w-]){re.escape(name)}(?!\B\w|\b-)", code) is not None


def package(module, shown):
    for name in module.__all__:
        thing, full = getattr(module, name), f"{module.__name__}.{name}"
        yield full
        yield from (f"{full} may be {value}" for value in get_args(thing))
        yield from signature(full, thing)
        if inspect.isclass(thing):
            public = (base for base in thing.__mro__[1:] if base.__name__ in (*module.__all__, *dir(builtins)))
            yield from (f"{full} is a {base.__name__}" for base in public if issubclass(base, Exception))
            members = [*vars(thing), *(field.name for field in (fields(thing) if is_dataclass(thing) else ()))]
            for member in members:
                if not member.startswith("_") and shown(member):
                    yield f"{full}.{member}"
                    yield from signature(f"{full}.{member}", getattr(thing, member, None))
            if shown(f"{name}("):
                yield from signature(f"{full}.__init__", thing.__init__)


def javascript_client(shown):
    """Read its declarations. The manual gives the names in Python's spelling."""
    declared = re.sub(r"/\*.*?\*/", "", (ROOT / "clients/js/src/index.d.ts").read_text("utf-8"), flags=re.DOTALL)
    for name, body in re.findall(r"^export \w+ (\w+)(.*?)(?=^export|\Z)", declared, re.DOTALL | re.MULTILINE):
        yield f"js {name}"
        yield from (f"js {name} may be {value}" for value in re.findall(r'^  \| "(\w+)"', body, re.MULTILINE))
        for member, mark, rest in re.findall(r"^  (?:static |readonly )?(\w+)(\??:|\()(.*)", body, re.MULTILINE):
            if member != "constructor" and not (shown(member) or shown(re.sub("([A-Z])", r"_\1", member).lower())):
                continue
            yield f"js {name}.{member}"
            if mark == ":" and name.endswith(("Options", "Details")):
                yield f"js {name}{NEEDS}{member}"
            for place, optional in enumerate(re.findall(r"\w(\??):", rest) if mark == "(" else ()):
                yield f"js {name}.{member} takes argument {place}"
                if not optional:
                    yield f"js {name}.{member}{NEEDS}argument {place}"


def signature(name, function):
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return
    yield name
    for place, one in enumerate(one for one in inspect.signature(function).parameters.values() if one.name != "self"):
        yield f"{name} takes {one.name}"
        if one.kind == one.POSITIONAL_OR_KEYWORD:
            yield f"{name} takes {one.name} at {place}"
        if one.default is not one.empty:
            yield f"{name} defaults {one.name} to {re.sub(' at 0x[0-9a-f]+', '', repr(one.default))}"
        elif one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL):
            yield f"{name}{NEEDS}{one.name}"


def command(name, one, shown):
    yield name
    for place, parameter in enumerate(p for p in one.params if p.param_type_name == "argument"):
        yield f"{name} takes argument {place}"
        if parameter.required:
            yield f"{name}{NEEDS}argument {place}"
    for option in (p for p in one.params if p.param_type_name == "option" and any(map(shown, p.opts))):
        yield from (f"{name} takes {flag}" for flag in option.opts + option.secondary_opts)
        if option.required:
            yield f"{name}{NEEDS}{option.opts[0]}"
        elif option.default is not None:
            yield f"{name} defaults {option.opts[0]} to {option.default}"
    for word, below in getattr(one, "commands", {}).items():
        yield from command(f"{name} {word}", below, shown)


def settings(shown):
    for name, field in Settings.model_fields.items():
        alias = field.validation_alias or f"JEVBOARD_{name.upper()}"
        for spelled in filter(shown, getattr(alias, "choices", [alias])):
            yield f"setting {spelled} defaults to {field.default}"


def routes(app):
    for method, path, route in routes_of(app):
        if path.startswith("/api/v1/") or path in _OUTSIDE_THE_API:
            yield f"{method} {_unnamed(path)} is open to {permission_of(route).role or 'anyone'}"


def api():
    schema = api_schema()
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            name = f"{method.upper()} {_unnamed(path)}"
            yield name
            yield f"{name} is called {operation['operationId']} in {operation['tags'][0]}"
            for one in operation.get("parameters", ()):
                if one["in"] != "path":
                    yield f"{name} takes {one['in']} {one['name']}"
                    if one["required"]:
                        yield f"{name}{NEEDS}{one['in']} {one['name']}"
            for kind, content in operation.get("requestBody", {}).get("content", {}).items():
                yield from (f"{name} takes {kind} {field}" for field in _fields(schema, content["schema"]))
                yield from (
                    f"{name}{NEEDS}{field}" for field in _resolved(schema, content["schema"]).get("required", ())
                )
            for status, response in operation["responses"].items():
                if status.startswith("2"):
                    yield f"{name} gives {status}"
                    for content in response.get("content", {}).values():
                        yield from (f"{name} gives {field}" for field in _fields(schema, content.get("schema", {})))


def _unnamed(path):
    return re.sub(r"\{\w+(:\w+)?\}", "{}", path)


def _resolved(schema, shape):
    return schema["components"]["schemas"][shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape


def _fields(schema, shape, at="", within=()):
    """Dotted paths to the shape's fields, and the values that are listed for them."""
    if "$ref" in shape and shape["$ref"] in within:
        return
    within, shape = (*within, shape.get("$ref")), _resolved(schema, shape)
    yield from (f"{at}={value}" for value in shape.get("enum", ()))
    for name, inner in shape.get("properties", {}).items():
        yield f"{at}.{name}"
        yield from _fields(schema, inner, f"{at}.{name}", within)
    for inner in (*shape.get("anyOf", ()), shape.get("items"), shape.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from _fields(schema, inner, at, within)


if __name__ == "__main__":
    sys.path.append(str(ROOT / "clients" / "python"))
    RELEASED.write_text("".join(f"{fact}\n" for fact in sorted(facts(create_app(), in_the_manual()))))
