"""One call to Jev, or to a server that speaks its protocol."""

import json
import math
import re
import time
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

import httpx

from jevboard.errors import InputError
from jevboard.evals.questions import Questions
from jevboard.evals.versions import version_number
from jevboard.jev.faults import PassingFault, SettingFault, fault_for
from jevboard.proxies import Transport
from jevboard.version import __version__

DEFAULT_BASE_URL = "https://api.typesafe.ai/v1"
_LARGEST_REPLY = 32 * 1024 * 1024
_VERSION_NUMBER = re.compile(r"\d+\.\d+|\d{8}")
_NAME = re.compile(r"[ -~]{1,200}")


@dataclass(frozen=True)
class Reply:
    """`model` is the name that the server gave, if any, which may be no version. `body` is the response as it came.

    `takes_version` says whether the server takes `model` as the name to ask for, on the one call that tried it.
    """

    body: dict[str, Any]
    answers: dict[str, Any]
    model: str | None
    input_tokens: int | None
    seconds: float
    request_id: str | None = None
    takes_version: bool | None = None

    @classmethod
    def of(cls, body: dict[str, Any], seconds: float, request_id: str | None = None) -> Self:
        answers, usage = body.get("answers"), body.get("usage")
        tokens = usage.get("input_tokens") if isinstance(usage, dict) else None
        return cls(
            body,
            answers if isinstance(answers, dict) else {},
            name_in(body.get("model")),
            _count(tokens),
            seconds,
            name_in(request_id),
        )


class Model(Protocol):
    """Anything that answers questions about a state, raising the errors in `faults` where it cannot."""

    def ask(self, state: Any, questions: Questions) -> Reply: ...


def api_root(base_url: str) -> str:
    """Return the address up to and including `/v1`, however it was written.

    A gateway's whole endpoint stays as it is.
    """
    url = base_url.strip().rstrip("/")
    return url if _is_whole(url) else url.removesuffix("/systemone").removesuffix("/v1") + "/v1"


def _is_whole(url: str) -> bool:
    return httpx.URL(url).path.endswith("/decisions")


def endpoint_name(base_url: str) -> str:
    """Return the address without credentials. Answers are cached under it, and pages show it."""
    return str(httpx.URL(api_root(base_url)).copy_with(username=None, password=None))


def secrets_of(base_url: str, api_key: str | None, headers: Mapping[str, str]) -> list[str]:
    """List what no error or log may show, longest first. Hiding a short word such as "Bearer" would garble them."""
    url = httpx.URL(base_url)
    basic = b64encode(f"{url.username}:{url.password}".encode()).decode() if url.userinfo else ""
    found = {word for word in ((api_key or "").strip(), url.password, basic) if len(word) >= 6}
    found |= {word for word in " ".join(headers.values()).split() if len(word) >= 8}
    return sorted(found | {json.dumps(word)[1:-1].replace("/", "\\/") for word in found}, key=len, reverse=True)


def is_pinned(name: str, last_answered_as: str | None) -> bool:
    """Say whether a name stands for one version: a response must have echoed it, and it must hold a version number."""
    return name == last_answered_as and _VERSION_NUMBER.search(name) is not None


def version_in(answered_as: str | None, asked_for: str) -> str | None:
    """Return the version that a reply names, or None where a gateway only echoes the alias or gives one of its own.

    >>> [version_in(name, "jev-latest") for name in ("jev-1.14.0", "build-7", "jev-latest", "typesafe-ai/jev")]
    ['jev-1.14.0', 'build-7', None, None]
    """
    if answered_as == asked_for:
        return asked_for if is_pinned(asked_for, answered_as) else None
    return answered_as if version_number(answered_as or "") else None


class Client:
    """Calls one model, from any number of threads. It makes one attempt a call, and the Caller retries."""

    def __init__(
        self,
        base_url: str,
        api_key: str | None,
        model: str,
        *,
        timeout: float = 30.0,
        connections: int = 32,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        api_key = (api_key or "").strip()
        if not api_key and endpoint_name(base_url) == DEFAULT_BASE_URL:
            raise SettingFault("No API key is set. Set JEV_API_KEY to a key from TypeSafe's console.")
        if not (api_key.isascii() and api_key.isprintable()):
            raise SettingFault("JEV_API_KEY has characters that no key has. Copy it again.")
        self.model = model
        self._secrets = [secret.encode() for secret in secrets_of(base_url, api_key, headers or {})]
        root = api_root(base_url)
        self._url = httpx.URL(root if _is_whole(root) else f"{root}/systemone")
        self._timeout = timeout
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=connections)
        try:
            self._transport = Transport(self._url, limits=limits)
        except InputError as error:
            raise SettingFault(str(error)) from None
        own = {"Content-Type": "application/json", "User-Agent": f"jevboard/{__version__}"}
        key = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._http = httpx.Client(transport=self._transport, headers=own | key, timeout=timeout)
        self._http.headers.update(headers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def ask(self, state: Any, questions: Questions, model: str | None = None) -> Reply:
        model = model or self.model
        request = json.dumps({"model": model, "state": state, "questions": questions}).encode()
        started = time.monotonic()
        try:
            with self._http.stream("POST", self._url, content=request) as response:
                body = self._read(response, started + self._timeout)
        except httpx.TimeoutException:
            raise PassingFault(f"no answer within {self._timeout:g} s") from None
        except httpx.RequestError as error:
            raise PassingFault(f"the connection failed{self._transport.route} ({type(error).__name__})") from None
        seconds = time.monotonic() - started
        if response.status_code != 200:
            for secret in self._secrets:  # some gateways quote the key that they refuse
                body = body.replace(secret, b"[key]")
            raise fault_for(response.status_code, response.headers, body, model)
        try:
            parsed = json.loads(body)
        except (ValueError, RecursionError):
            raise PassingFault("HTTP 200 with a body that is cut off or not JSON") from None
        if not isinstance(parsed, dict):
            raise PassingFault("HTTP 200 with a body that is not a JSON object")
        return Reply.of(parsed, seconds, response.headers.get("x-typesafe-request-id"))

    @staticmethod
    def _read(response: httpx.Response, deadline: float) -> bytes:
        """Read a body by a deadline. httpx times each read, so a trickling reply would otherwise never time out."""
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if time.monotonic() > deadline:
                raise httpx.ReadTimeout("the reply took too long")
            if len(body) > _LARGEST_REPLY:
                raise PassingFault("the reply is over 32 MiB")
        return bytes(body)


def _count(value: Any) -> int | None:
    return math.ceil(value) if type(value) in (int, float) and 0 <= value <= 2**31 - 1 else None


def name_in(value: Any) -> str | None:
    """Return a value that is fit to be kept as the name of a model or a request, or else None."""
    return value if isinstance(value, str) and _NAME.fullmatch(value) else None
