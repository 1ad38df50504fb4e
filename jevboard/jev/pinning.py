"""Finding out whether a connection takes the name of the version that answers, so that clients can ask for it."""

import threading
from dataclasses import replace
from typing import Any

from jevboard.evals.questions import Questions
from jevboard.evals.versions import same_version
from jevboard.jev.client import Client, Reply, version_in
from jevboard.jev.faults import PassingFault, RequestRejected, RunFault

_MOST_ATTEMPTS = 3  # some gateways answer a name that they do not know with a 5xx, for ever


class Pinning:
    """Asks as `client` does, but once an alias has answered as some version, makes one call under that version's name.

    That call's reply has the result in `takes_version`. A row whose call was refused is asked again under the alias.
    `tried` lists the versions that need no further try, and gains each one that is tried.
    """

    def __init__(self, client: Client, tried: list[str]) -> None:
        self._client, self._tried = client, tried
        self._heard: str | None = None
        self._attempts = 0
        self._trying = threading.Lock()

    def ask(self, state: Any, questions: Questions) -> Reply:
        if self._untried() and self._trying.acquire(blocking=False):
            try:
                if version := self._untried():
                    return self._try(version, state, questions)
            finally:
                self._trying.release()
        return self._ask_alias(state, questions)

    def _untried(self) -> str | None:
        return None if self._heard in self._tried or self._attempts >= _MOST_ATTEMPTS else self._heard

    def _ask_alias(self, state: Any, questions: Questions) -> Reply:
        reply, alias = self._client.ask(state, questions), self._client.model
        if (version := version_in(reply.model, alias)) and not same_version(version, alias):
            self._heard = version
        return reply

    def _try(self, version: str, state: Any, questions: Questions) -> Reply:
        wasted_tokens = 0
        try:
            reply = self._client.ask(state, questions, version)
        except PassingFault as fault:
            self._attempts += not fault.throttled
            raise
        except RequestRejected as refusal:
            if not refusal.doubtful and version not in str(refusal):
                raise
        except RunFault:
            pass
        else:
            if same_version(reply.model or "", version):
                self._tried.append(version)
                return replace(reply, model=version, takes_version=True)
            wasted_tokens = reply.input_tokens or 0
        # If this raises too, the fault was the row's or the account's, and a later call tries the name again.
        reply = self._ask_alias(state, questions)
        self._tried.append(version)
        tokens = reply.input_tokens and reply.input_tokens + wasted_tokens
        return replace(reply, input_tokens=tokens, takes_version=False if reply.model == version else None)
