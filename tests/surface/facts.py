"""The public surface as one fact a line. `python -m tests.surface.facts` records it for a release."""

import inspect
import re
from dataclasses import fields, is_dataclass
from pathlib import Path

import typer

import jevboard
from app.core.kit.access import permission_of
from app.core.settings import Settings
from app.projects.webhooks.events import MEANINGS
from app.server.cli.main import app as commands
from app.server.web.api_schema import api_schema
from app.server.web.factory import create_app
from tests.whole.routes import routes_of

RELEASED = Path(__file__).with_name("released.txt")
# Between what is called and what a caller has to give it. Nothing released may gain such a fact.
NEEDS = " needs "


def facts(app):
    events = (f"event {name}" for name in MEANINGS)
    return {
        *library(),
        *command("jevboard", typer.main.get_command(commands)),
        *settings(),
        *routes(app),
        *api(),
        *events,
    }


def library():
    for name in jevboard.__all__:
        thing = getattr(jevboard, name)
        yield f"jevboard.{name}"
        if inspect.isclass(thing):
            yield from (f"jevboard.{name} is a {base.__name__}" for base in thing.__mro__[1:] if _public(base))
            yield from (f"jevboard.{name}.{field.name}" for field in (fields(thing) if is_dataclass(thing) else ()))
            for member, value in vars(thing).items():
                if not member.startswith("_") or member == "__init__":
                    yield f"jevboard.{name}.{member}"
                    yield from signature(f"jevboard.{name}.{member}", value)
        yield from signature(f"jevboard.{name}", thing)


def _public(base):
    return base.__module__ == "builtins" or base.__name__ in jevboard.__all__


def signature(name, function):
    for place, one in enumerate(
        inspect.signature(function).parameters.values() if inspect.isfunction(function) else ()
    ):
        yield f"{name} takes {one.name}"
        if one.kind == one.POSITIONAL_OR_KEYWORD:
            yield f"{name} takes {one.name} at {place}"
        if one.default is not one.empty:
            yield f"{name} defaults {one.name} to {re.sub(' at 0x[0-9a-f]+', '', repr(one.default))}"
        elif one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL):
            yield f"{name}{NEEDS}{one.name}"


def command(name, one):
    yield name
    for place, parameter in enumerate(p for p in one.params if p.param_type_name == "argument"):
        yield f"{name} takes argument {place}"
        if parameter.required:
            yield f"{name}{NEEDS}argument {place}"
    for option in (p for p in one.params if p.param_type_name == "option"):
        yield from (f"{name} takes {flag}" for flag in option.opts + option.secondary_opts)
        if option.required:
            yield f"{name}{NEEDS}{option.opts[0]}"
        elif option.default is not None:
            yield f"{name} defaults {option.opts[0]} to {option.default}"
    for word, below in getattr(one, "commands", {}).items():
        yield from command(f"{name} {word}", below)


def settings():
    for name, field in Settings.model_fields.items():
        alias = field.validation_alias or f"JEVBOARD_{name.upper()}"
        yield from (f"setting {spelled} defaults to {field.default}" for spelled in getattr(alias, "choices", [alias]))


def routes(app):
    for method, path, route in routes_of(app):
        if not path.startswith("/static/"):
            yield f"{method} {_unnamed(path)} is open to {permission_of(route).role or 'anyone'}"


def api():
    schema = api_schema()
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            name = f"{method.upper()} {_unnamed(path)}"
            yield name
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
    RELEASED.write_text("".join(f"{fact}\n" for fact in sorted(facts(create_app()))))
