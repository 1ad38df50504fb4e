"""The service's settings. docs/reference/settings.md describes each."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, IPvAnyNetwork, SecretStr, TypeAdapter, ValidationInfo, field_validator
from pydantic_settings import NoDecode
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from jevboard.jev.connections import DEFAULT_CONNECTION, Connection, Described, default_connection, read_connections
from jevboard.jev.settings import JevSettings, http_url, read_settings

# The other roles are for tokens alone: they could open no page.
UserRole = Literal["labeler", "viewer", "editor", "admin"]
FEWEST_CONNECTIONS = 10  # with which a server and its worker can run


class Settings(JevSettings):
    connections: Annotated[dict[str, Described], NoDecode] = {}  # noqa: RUF012
    data_dir: Path = Path("jevboard-data")
    database_url: str | None = Field(None, repr=False)
    database_connections: int | None = Field(None, ge=FEWEST_CONNECTIONS)
    base_url: str | None = None
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    webhook_allow: str = ""
    webhook_proxy: str | None = Field(None, repr=False)
    trusted_proxies: str = "127.0.0.1,::1"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    oidc_issuer: str | None = None
    oidc_client_id: str | None = Field(None, validate_default=True)
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: str = "openid email profile"
    oidc_domains: str = ""
    oidc_groups: str = ""
    oidc_groups_claim: str = "groups"
    oidc_role_claim: str | None = None
    oidc_roles: Annotated[dict[str, UserRole], NoDecode] = {}  # noqa: RUF012
    oidc_default_role: UserRole = "viewer"
    password_sign_in: Literal["on", "off"] = "on"

    @field_validator("connections", mode="plain")
    @classmethod
    def _are_connections(cls, given: Any) -> dict[str, Described]:
        return read_connections(given)

    @field_validator("oidc_issuer")
    @classmethod
    def _issuer_is_private(cls, url: str | None) -> str | None:
        parts = urlsplit(http_url(url)) if url else None
        if parts and parts.scheme != "https" and not re.fullmatch(r"localhost|127[.\d]+|::1", parts.hostname or ""):
            raise ValueError("must start with https://, unless the provider is on this machine")
        return url and url.strip()

    @field_validator("oidc_client_id")
    @classmethod
    def _comes_with_issuer(cls, client_id: str | None, others: ValidationInfo) -> str | None:
        if "oidc_issuer" in others.data and bool(client_id) != bool(others.data["oidc_issuer"]):
            raise ValueError("must be set together with JEVBOARD_OIDC_ISSUER")
        return client_id

    @field_validator("oidc_roles", mode="before")
    @classmethod
    def _roles_are_json(cls, given: Any) -> Any:
        try:
            return json.loads(given) if isinstance(given, str) else given
        except ValueError:
            raise ValueError('must be a JSON object, such as {"ml-leads": "admin"}') from None

    @field_validator("password_sign_in")
    @classmethod
    def _leaves_a_way_in(cls, state: str, others: ValidationInfo) -> str:
        if state == "off" and not others.data.get("oidc_issuer", True):
            raise ValueError("can be off only when JEVBOARD_OIDC_ISSUER is set")
        return state

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("base_url")
    @classmethod
    def _base_is_http(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url := http_url(url))
        if "@" in parts.netloc or not re.fullmatch(r"(/[\w~-][\w.~-]*)*", parts.path, re.ASCII):
            raise ValueError("must be like https://example.com/jev, with no password and a path of plain characters")
        return parts.geturl()

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, level: str) -> str:
        return level.strip().lower()

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: str | None) -> str | None:
        if url is not None:
            _database(url)
        return url

    @field_validator("webhook_proxy")
    @classmethod
    def _plain_proxy(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(
            r"http://([^\s/@]+@)?([\w.-]+|\[[\w:]+\])(:\d{1,5})?/?", url := url.strip()
        ):
            raise ValueError(
                "must be like http://proxy.example.com:3128, with user:password@ before the host if needed"
            )
        return url

    @field_validator("webhook_allow", "trusted_proxies")
    @classmethod
    def _networks_only(cls, listed: str) -> str:
        try:
            _networks(listed)
        except ValueError:
            raise ValueError("must be networks separated by commas, such as 127.0.0.0/8,10.1.0.0/16") from None
        return listed

    @property
    def all_connections(self) -> dict[str, Connection]:
        """Every connection by its name, the default one first."""
        named = {name: described.connection(name, self) for name, described in self.connections.items()}
        return {DEFAULT_CONNECTION: default_connection(self)} | named

    @property
    def takes_passwords(self) -> bool:
        return self.password_sign_in == "on"

    @property
    def database(self) -> URL:
        if self.database_url:
            return _database(self.database_url)
        return URL.create("sqlite", database=str(self.data_dir / "jevboard.sqlite3"))

    @property
    def sqlite_file(self) -> Path | None:
        url = self.database
        return Path(url.database or "").absolute() if url.drivername == "sqlite" else None

    @property
    def public_url(self) -> str:
        """Where people reach the server, with no trailing slash."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return self.base_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def path_prefix(self) -> str:
        return urlsplit(self.base_url).path if self.base_url else ""

    @property
    def webhook_networks(self) -> list[IPvAnyNetwork]:
        return _networks(self.webhook_allow)

    @property
    def proxy_networks(self) -> list[IPvAnyNetwork]:
        return _networks(self.trusted_proxies)

    @property
    def database_name(self) -> str:
        """Which database this is, with no credentials."""
        url = self.database
        if self.sqlite_file:
            return f"SQLite, {self.sqlite_file}"
        return f"Postgres, {url.database or url.username} on {url.host or 'this machine'}:{url.port or 5432}"


def _networks(listed: str) -> list[IPvAnyNetwork]:
    return TypeAdapter(list[IPvAnyNetwork]).validate_python(listed.replace(",", " ").split())


def _database(text: str) -> URL:
    try:
        url = make_url(text.strip())
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        # Otherwise the rest of the password would be taken for the host, and shown in errors.
        if "@" in (url.host or "") + (url.database or ""):
            raise ValueError("has an @ in its password, which must be written %40")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise ValueError("must be postgresql://user:password@host/database, or sqlite:///file")


_current: Settings | None = None


def settings() -> Settings:
    """Return this process's settings, which are read from the environment on first use."""
    return _current or configure(read_settings(Settings))


def configure(chosen: Settings) -> Settings:
    global _current
    _current = chosen
    return chosen
