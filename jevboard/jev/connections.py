"""Named endpoints, each with its own key, headers, rate limit and price."""

import json
import os
import re
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator, model_validator

from jevboard.evals.questions import PRICE_PER_MILLION
from jevboard.jev.client import DEFAULT_BASE_URL, endpoint_name
from jevboard.jev.settings import JevSettings, checked_headers, http_url

DEFAULT_CONNECTION = "default"
CONNECTION_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}"
_EXAMPLE = '{"gateway": {"url": "https://gateway.example.com", "key_env": "GATEWAY_KEY"}}'


class Connection(JevSettings):
    """The settings with which one connection is called. Make it with `default_connection` or `Described.connection`."""

    name: str
    key_env: str | None

    @property
    def host(self) -> str:
        return urlsplit(self.endpoint).netloc

    @property
    def answer_source(self) -> str:
        """What its answers and aliases are remembered under: the endpoint, unless headers may route a call onwards."""
        return f"{self.endpoint}#{self.name}" if self.jev_headers and self.name != DEFAULT_CONNECTION else self.endpoint

    def advice(self, text: str) -> str:
        """Reword an error, which names the default connection's variables, to name this connection's."""
        if self.name == DEFAULT_CONNECTION:
            return text
        place = f'of "{self.name}" in JEVBOARD_CONNECTIONS'
        text = text.replace("JEV_API_KEY", self.key_env or f"a variable, named by the key_env {place},")
        return text.replace("TYPESAFE_AI_BASE_URL", f"the url {place}")


class Described(BaseModel):
    """One entry of JEVBOARD_CONNECTIONS."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True, strict=True)

    url: str = Field(repr=False)
    key_env: str | None = Field(None, repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    rate_limit: float | None = Field(None, gt=0)
    price_per_million: float = Field(PRICE_PER_MILLION, ge=0)
    _key: SecretStr | None = None

    _is_http = field_validator("url")(http_url)
    _are_headers = field_validator("headers", mode="before")(checked_headers)

    @model_validator(mode="after")
    def _read_key(self) -> Self:
        if self.key_env is None:
            if endpoint_name(self.url) == DEFAULT_BASE_URL:
                raise ValueError("key_env is missing, and TypeSafe takes no call without a key")
            return self
        key = os.environ.get(self.key_env, "").strip() if re.fullmatch(r"\w+", self.key_env, re.ASCII) else ""
        # What does not look like a variable's name may be the key itself, and is not repeated.
        named = re.fullmatch(r"[A-Z][A-Z\d]{0,15}(_[A-Z\d]{1,15})*", self.key_env)
        variable = f"the variable {self.key_env}" if named else "the variable"
        if not key:
            raise ValueError(f"{variable} that key_env names is not set")
        if not (key.isascii() and key.isprintable()):
            raise ValueError(f"{variable} that key_env names has characters that no key has")
        self._key = SecretStr(key)
        return self

    def connection(self, name: str, shared: JevSettings) -> Connection:
        """Make the connection. Of the `shared` settings it takes only limits, and never a key or a header."""
        return Connection.model_construct(
            name=name,
            key_env=self.key_env,
            api_key=self._key,
            jev_url=self.url,
            jev_headers=self.headers,
            rate_limit=self.rate_limit or shared.rate_limit,
            price_per_million=self.price_per_million,
            concurrency=shared.concurrency,
            timeout=shared.timeout,
            outage_seconds=shared.outage_seconds,
        )


def default_connection(chosen: JevSettings) -> Connection:
    own = {name: getattr(chosen, name) for name in JevSettings.model_fields}
    return Connection.model_construct(name=DEFAULT_CONNECTION, key_env=None, **own)


def read_connections(given: Any) -> dict[str, Described]:
    """Read JEVBOARD_CONNECTIONS. A ValueError names the connection and the field that is wrong, and shows no value."""
    try:
        entries = json.loads(given, object_pairs_hook=_each_once) if isinstance(given, str) else given
    except (json.JSONDecodeError, RecursionError):
        entries = None
    if not isinstance(entries, dict):
        raise ValueError(f"must be a JSON object, such as {_EXAMPLE}")
    return {name: _described(number, name, entry) for number, (name, entry) in enumerate(entries.items(), 1)}


def _each_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("has the same name twice in one object")
    return found


def _described(number: int, name: str, entry: Any) -> Described:
    if not re.fullmatch(CONNECTION_NAME, name):
        raise ValueError(f"the name of entry {number} must be 1 to 40 letters, digits, dots, dashes or underscores")
    if name.lower() == DEFAULT_CONNECTION:
        raise ValueError(f'"{name}" is the connection that TYPESAFE_AI_BASE_URL describes, so choose another name')
    if not isinstance(entry, dict):
        raise ValueError(f'"{name}" must be an object with a url, as in {_EXAMPLE}')
    try:
        return Described.model_validate(entry)
    except ValidationError as error:
        problem = error.errors()[0]
        said = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
        said = {
            "missing": "is missing",
            "extra_forbidden": f"is no field of a connection, which has {', '.join(Described.model_fields)}",
        }.get(problem["type"], said)
        raise ValueError(" ".join([f'in "{name}",', *map(str, problem["loc"][:1]), said])) from None
