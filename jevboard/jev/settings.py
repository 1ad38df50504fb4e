"""How to reach Jev. The key and the address come from the environment alone."""

import json
import re
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

import httpx
from pydantic import AliasChoices, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from jevboard.errors import InputError
from jevboard.evals.questions import PRICE_PER_MILLION
from jevboard.jev.client import DEFAULT_BASE_URL, Client, endpoint_name, secrets_of
from jevboard.jev.health import OUTAGE_SECONDS

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_FRAMING = {"content-length", "content-encoding", "transfer-encoding"}


def checked_headers(given: Any) -> dict[str, str]:
    try:
        headers = json.loads(given) if isinstance(given, str) else given
    except ValueError:
        headers = None
    if not isinstance(headers, dict) or not all(isinstance(value, str) for value in headers.values()):
        raise ValueError('must be a JSON object whose values are in double quotes, such as {"X-Team": "support"}')
    for number, (name, value) in enumerate(headers.items(), 1):
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.strip().isprintable()):
            raise ValueError(f"entry {number} has characters that no header has")
        if name.lower() in _FRAMING:
            raise ValueError(f"{name} describes the request's body, so it cannot be set")
    return {name: value.strip() for name, value in headers.items()}


def http_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and endpoint_name(url)
    except (ValueError, httpx.InvalidURL):  # their messages quote a part of the address, which may be a password
        sound = False
    if not sound or parts.query or parts.fragment:
        raise ValueError("must be an address that starts with http:// or https://, with no ? or #")
    return url.strip().rstrip("/")


class JevSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="JEVBOARD_", env_ignore_empty=True, allow_inf_nan=False, hide_input_in_errors=True
    )

    api_key: SecretStr | None = Field(None, validation_alias=AliasChoices("JEV_API_KEY", "TYPESAFE_API_KEY"))
    jev_url: str = Field(
        DEFAULT_BASE_URL, validation_alias=AliasChoices("TYPESAFE_AI_BASE_URL", "TYPESAFE_BASE_URL"), repr=False
    )
    jev_headers: Annotated[dict[str, str], NoDecode] = Field({}, repr=False)
    rate_limit: float = Field(20, gt=0)
    concurrency: int = Field(32, ge=1, le=1024)
    timeout: float = Field(30, gt=0, le=3600)
    outage_seconds: float = Field(OUTAGE_SECONDS, gt=0)
    price_per_million: float = Field(PRICE_PER_MILLION, ge=0)

    _is_http = field_validator("jev_url")(http_url)
    _are_headers = field_validator("jev_headers", mode="before")(checked_headers)

    @property
    def endpoint(self) -> str:
        return endpoint_name(self.jev_url)

    @property
    def can_call(self) -> bool:
        """Say whether calls can be made. TypeSafe needs a key, and a self-hosted server may not."""
        return self.api_key is not None or self.endpoint != DEFAULT_BASE_URL

    @property
    def secrets(self) -> list[str]:
        key = self.api_key.get_secret_value() if self.api_key else None
        return secrets_of(self.jev_url, key, self.jev_headers)

    def client(self, model: str) -> Client:
        key = self.api_key.get_secret_value() if self.api_key else None
        return Client(
            self.jev_url, key, model, timeout=self.timeout, connections=self.concurrency, headers=self.jev_headers
        )


Settings = TypeVar("Settings", bound=JevSettings)


def read_settings(kind: type[Settings]) -> Settings:
    """Read the environment. A wrong setting is named, and its value never shown."""
    try:
        return kind()
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            name = str(problem["loc"][0]).upper()
            name = name if name.startswith(("JEV_API", "JEVBOARD", "TYPESAFE")) else f"JEVBOARD_{name}"
            problems.append(f"{name}: {problem['msg'].removeprefix('Value error, ')}")
        raise InputError(f"Wrong setting. {'; '.join(problems)}.") from None
