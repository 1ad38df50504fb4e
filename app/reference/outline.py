"""The schema as a person reads it."""

import json
import re
import shlex
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup, escape

from app.kit.lookup import LARGEST_ID
from app.kit.urls import API
from app.reference.schema import Json, api_schema

_NAMED_SAMPLES = {"slug": "ticket-routing", "cron": "0 6 * * 1"}
_SAMPLES = {"string": "…", "integer": 1, "number": 0.9, "boolean": True, "array": [], "object": {}}


@dataclass(frozen=True)
class Field:
    name: str
    kind: Markup
    required: bool
    about: Markup


@dataclass(frozen=True)
class Shape:
    """An object's fields or, for any other value, its `kind`."""

    about: Markup
    kind: Markup
    fields: list[Field]


@dataclass(frozen=True)
class Operation:
    method: str
    path: str  # without /api/v1
    spec: Json

    @property
    def sentence(self) -> str:
        return " ".join(self.spec.get("description", "").split("\n\n")[0].split())

    @property
    def role(self) -> str:
        return (self.spec["x-role"] or "anyone") + ("*" if self.spec["x-whole-server"] else "")

    @property
    def query(self) -> list[Field]:
        return [_field(each["name"], each["schema"], each.get("required", False)) for each in self._query]

    @property
    def takes(self) -> tuple[str, Shape] | None:
        return _content(self.spec.get("requestBody", {}))

    @property
    def status(self) -> str:
        return str(min(self.spec["responses"]))

    @property
    def gives(self) -> tuple[str, Shape] | None:
        return _content(self.spec["responses"][self.status])

    @property
    def _query(self) -> list[Json]:
        return [parameter for parameter in self.spec.get("parameters", []) if parameter["in"] == "query"]

    def curl(self, base: str) -> str:
        """A call with what is required, and samples for values."""
        path = re.sub(r"{(\w+)}", lambda name: f"${{{name[1].upper()}}}", self.path)
        query = "&".join(f"{each['name']}={_sample(each['schema'])}" for each in self._query if each.get("required"))
        verb = "" if self.method == "GET" else f"-X {self.method} "
        lines = [f'curl {verb}"{base}{API}{path}{query and "?"}{query}"', '-H "Authorization: Bearer $JEVBOARD_TOKEN"']
        for media, content in list(self.spec.get("requestBody", {}).get("content", {}).items())[:1]:
            sample = _sample(content["schema"])
            if media.startswith("multipart/"):
                lines += [f"-F {name}={'@FILE' if name == 'file' else value}" for name, value in sample.items()]
            else:
                lines.append(f"--json {shlex.quote(json.dumps(sample, ensure_ascii=False))}")
        return " \\\n  ".join(lines)


def sections() -> dict[str, list[Operation]]:
    schema = api_schema()
    found: dict[str, list[Operation]] = {tag["name"]: [] for tag in schema["tags"]}
    for path, methods in schema["paths"].items():
        for method, spec in methods.items():
            found[spec["tags"][0]].append(Operation(method.upper(), path.removeprefix(API), spec))
    return found


def inner_shapes() -> dict[str, Shape]:
    """The objects that a field or a list holds. The others are spelled out where a route takes or gives them."""
    shapes = api_schema()["components"]["schemas"]
    outer = [shapes, [_held(operation.spec) for section in sections().values() for operation in section]]
    linked = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(outer)))
    return {name: shape_of(shape) for name, shape in shapes.items() if name in linked}


def shape_of(schema: Json) -> Shape:
    schema = _resolved(schema)
    required = schema.get("required", [])
    fields = [_field(name, part, name in required) for name, part in schema.get("properties", {}).items()]
    return Shape(prose(schema.get("description", "")), _kind(schema), fields)


def prose(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _held(spec: Json) -> list[Any]:
    """An operation's parameters, and the bodies that it has not named."""
    bodies = [spec.get("requestBody", {}), *spec["responses"].values()]
    schemas = [content.get("schema", {}) for body in bodies for content in body.get("content", {}).values()]
    return [spec.get("parameters"), *map(_resolved, schemas)]


def _content(body: Json) -> tuple[str, Shape] | None:
    return next(((media, shape_of(each.get("schema", {}))) for media, each in body.get("content", {}).items()), None)


def _name(reference: Json) -> str:
    return str(reference["$ref"].rpartition("/")[2])


def _unless_null(schema: Json) -> Json:
    options = [option for option in schema.get("anyOf", []) if option.get("type") != "null"]
    return options[0] if len(options) == 1 else schema


def _resolved(schema: Json) -> Json:
    schema = _unless_null(schema)
    return api_schema()["components"]["schemas"][_name(schema)] if "$ref" in schema else schema


def _field(name: str, schema: Json, required: bool) -> Field:
    value = _unless_null(schema)
    notes = [schema.get("description") or value.get("description", ""), _limits(value)]
    if schema.get("default") not in (None, "", [], {}):
        notes.append(f"Default `{json.dumps(schema['default'])}`.")
    return Field(name, _kind(schema), required, prose(" ".join(filter(None, notes))))


def _limits(schema: Json) -> str:
    if schema.get("maximum") == LARGEST_ID:
        return ""
    words = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most", "exclusiveMaximum": "below"}
    limits = [f"{word} {schema[key]:,.10g}" for key, word in words.items() if key in schema]
    if "maxLength" in schema:
        limits.append(f"up to {schema['maxLength']:,} characters")
    return ", ".join(limits).capitalize() + "." if limits else ""


def _kind(schema: Json) -> Markup:
    if "$ref" in schema:
        return Markup('<a href="#object-{0}">{0}</a>').format(_name(schema))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return Markup(" or ").join(dict.fromkeys(map(_kind, options)))
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return Markup(" | ").join(Markup("<code>{}</code>").format(value) for value in values)
    if parts := schema.get("prefixItems"):
        return Markup("[{}]").format(Markup(", ").join(map(_kind, parts)))
    if schema.get("type") == "array":
        return Markup("list of {}").format(_kind(schema.get("items", {})))
    if isinstance(held := schema.get("additionalProperties"), dict):
        return Markup("map of {}").format(_kind(held))
    if "contentMediaType" in schema or schema.get("format") == "binary":
        return Markup("file")
    return escape("time" if schema.get("format") == "date-time" else schema.get("type", "any"))


def _sample(schema: Json) -> Any:
    whole = _resolved(schema)
    if given := schema.get("examples") or whole.get("examples") or whole.get("enum"):
        return given[0]
    if "properties" in whole:
        parts = whole["properties"]
        wanted = whole.get("required", []) + [name for name in parts if name == "target_accuracy"]  # a goal needs one
        return {name: _NAMED_SAMPLES.get(name) or _sample(parts[name]) for name in wanted}
    return _SAMPLES.get(whole.get("type", "string"))
