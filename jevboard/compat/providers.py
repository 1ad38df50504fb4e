"""Who answers a run's questions: Jev, or any object of the caller's."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from pydantic import SecretStr

from jevboard.errors import InputError
from jevboard.evals.questions import DEFAULT_MODEL
from jevboard.jev.caller import Ask, Caller, Calls, Result
from jevboard.jev.client import DEFAULT_BASE_URL, Reply
from jevboard.jev.faults import RequestRejected
from jevboard.jev.health import Health
from jevboard.jev.pacing import Pacer
from jevboard.jev.settings import JevSettings, http_url, read_settings


class Provider(Protocol):
    """Anything that answers questions.

    `evaluate` returns a body like Jev's: `answers` by question id, and optionally `model` and `usage`.

    It raises RequestRejected to leave one row unanswered. Any other error ends the run.
    """

    def evaluate(self, state: Any, questions: dict[str, Any]) -> dict[str, Any]: ...


class TypeSafeProvider:
    """Jev, or a server that speaks its protocol. Pace, concurrency and timeout come from the environment."""

    def __init__(self, api_key: str | None, model: str = DEFAULT_MODEL, base_url: str = DEFAULT_BASE_URL) -> None:
        try:
            given = {"api_key": SecretStr(api_key) if api_key else None, "jev_url": http_url(base_url)}
        except ValueError as error:
            raise InputError(f"base_url {error}.") from None
        self.model = model
        self._settings = read_settings(JevSettings).model_copy(update=given)
        self._client = self._settings.client(model)

    def __del__(self) -> None:
        if hasattr(self, "_client"):
            self._client.close()

    def evaluate(self, state: Any, questions: dict[str, Any]) -> dict[str, Any]:
        """Ask the questions of one state. A call that meets a passing fault is tried again."""
        results: list[Result] = []
        self._caller().run(iter([Ask(0, state, questions)]), results.extend)
        if results[-1].reply is None:
            raise RequestRejected(results[-1].error)
        return results[-1].reply.body

    def _caller(self) -> Caller:
        settings, self._client.model = self._settings, self.model
        return Caller(self._client, Pacer(settings.rate_limit), settings.concurrency, None, settings.outage_seconds)


def provider_from_env(model: str = DEFAULT_MODEL) -> TypeSafeProvider:
    """Make a provider for Jev at TYPESAFE_AI_BASE_URL, or at TypeSafe's own address, with the key in JEV_API_KEY."""
    settings = read_settings(JevSettings)
    return TypeSafeProvider(settings.api_key.get_secret_value() if settings.api_key else None, model, settings.jev_url)


class InTurn:
    """A Caller for a provider that may not be safe on threads: one call at a time, on the caller's own thread."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.health, self.pacer = Health(), Pacer(math.inf)

    def run(
        self, asks: Iterator[Ask | None], store: Callable[[list[Result]], None], may_send: Callable[[int], bool]
    ) -> bool:
        for ask in filter(None, asks):
            if not may_send(0):
                return False
            store([self._result(ask)])
        return True

    def _result(self, ask: Ask) -> Result:
        started = time.monotonic()
        try:
            body = self.provider.evaluate(ask.state, ask.questions)
        except RequestRejected as rejected:
            return Result(ask, None, str(rejected) or "rejected")
        if not isinstance(body, dict):
            raise TypeError(f'evaluate must return a dict with "answers", not {type(body).__name__}')
        return Result(ask, Reply.of(body, time.monotonic() - started))


def caller_for(provider: Provider) -> Calls:
    """Return what makes a provider's calls. If a subclass or a test has replaced `evaluate`, that is what is called."""
    if isinstance(provider, TypeSafeProvider) and getattr(provider.evaluate, "__func__", None) is _OWN_EVALUATE:
        return provider._caller()
    return InTurn(provider)


def endpoint_of(provider: Provider) -> str | None:
    """Return the address that a provider calls, or None for the caller's own object, which may call anything."""
    return provider._settings.endpoint if isinstance(provider, TypeSafeProvider) else None


_OWN_EVALUATE = TypeSafeProvider.evaluate
