"""What can go wrong with a call, sorted by what to do about it."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

LONGEST_HOLD = 3600.0  # seconds of a Retry-After that are honoured
_ABOUT_THE_QUESTIONS = re.compile(r"model|question|option|level|criteria|instruction", re.IGNORECASE)
_ABOUT_THE_STATE = re.compile(r"\bstate\b|encod|utf-?8|surrogate|nest|deep|depth|finite", re.IGNORECASE)
_NO_SUCH_MODEL = re.compile(r"(unknown|valid|no such) model|model.*(not found|not exist)", re.IGNORECASE)
_MODERATED = re.compile(r"moderat|flagged|guardrail|content.(filter|policy)", re.IGNORECASE)


class PassingFault(RuntimeError):
    """Worth trying again. `wait` is how long the server asked every call to hold back.

    `status` is the response's, where there was one.
    """

    def __init__(
        self, message: str, *, status: int | None = None, throttled: bool = False, wait: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.throttled = throttled
        self.wait = wait


class RequestRejected(RuntimeError):
    """Jev refused this one request; the run carries on.

    `doubtful` marks a refusal that does not say it is about the state, and so may really hit every row.
    """

    def __init__(self, *args: object, doubtful: bool = False) -> None:
        super().__init__(*args)
        self.doubtful = doubtful


class RunFault(RuntimeError):
    """Every call would fail the same way. The message says what to do."""


class SettingFault(RunFault):
    """The cure is a change to the environment, which a process reads when it starts."""


class RequestFault(RunFault):
    """The cure is another model or other questions, so asking the same again will not help."""


def fault_for(status: int, headers: Mapping[str, str], body: bytes, model: str) -> Exception:
    """Return the fault that a response other than 200 stands for."""
    detail = _detail(body)
    said = f"HTTP {status}: {_describe(detail)}".removesuffix(": ")
    wait = retry_after(headers)
    # OpenRouter answers 402 with a time to wait when too much is being spent at once.
    throttled = status == 429 or (status == 402 and wait is not None)
    if throttled or status == 408 or status >= 500:
        return PassingFault(said, status=status, throttled=throttled, wait=wait)
    if status == 403 and detail is None and body.lstrip().startswith(b"<"):
        return RequestRejected("HTTP 403: the firewall in front of Jev refused this row's text", doubtful=True)
    if status == 403 and _is_moderation(detail, said):
        return RequestRejected(said, doubtful=True)
    if status in (401, 403):
        return SettingFault(f"Jev refused the API key ({said}). Set JEV_API_KEY to a valid key.")
    if status == 402:
        return RunFault(f"The Jev account is out of credit ({said}). Add credit to it.")
    if status == 413:
        return RequestRejected(said)
    if status in (400, 422):
        return _bad_request(detail, said, model)
    if status == 404 and (model in said or _NO_SUCH_MODEL.search(said)):
        return RequestFault(f"The server has no such model ({said}). Check the model name {model!r}.")
    return SettingFault(
        f"The server does not answer as Jev does ({said}). Check TYPESAFE_AI_BASE_URL and the model name."
    )


def retry_after(headers: Mapping[str, str], longest: float = LONGEST_HOLD) -> float | None:
    """Return the seconds to hold back, from `retry-after-ms`, or from `Retry-After` as seconds or as a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "")
        try:
            seconds = float(value) * unit
        except ValueError:
            try:
                seconds = parsedate_to_datetime(value).timestamp() - time.time()
            except (ValueError, OverflowError):
                continue
        if math.isfinite(seconds):
            return min(max(seconds, 0.0), longest)
    return None


def _is_moderation(detail: Any, said: str) -> bool:
    metadata = detail.get("metadata") if isinstance(detail, dict) else None
    return bool(_MODERATED.search(said)) or (isinstance(metadata, dict) and "reasons" in metadata)


def _bad_request(detail: Any, said: str, model: str) -> Exception:
    every_row = RequestFault(f"Jev refused the request ({said}). Check the model name {model!r} and the questions.")
    kind = detail.get("error_type") if isinstance(detail, dict) else None
    if kind == "max_tokens_exceeded":
        return RequestRejected(f"{said} (the text and questions are over Jev's token budget)")
    if isinstance(detail, list):
        places = {part for entry in detail for part in _location(entry)[:1]}
        if places & {"model", "questions"}:
            return every_row
        return RequestRejected(said, doubtful="state" not in places)
    if _ABOUT_THE_STATE.search(said):
        return RequestRejected(said)
    if (
        kind == "api_usage_error"
        or _NO_SUCH_MODEL.search(said)
        or (isinstance(detail, str) and _ABOUT_THE_QUESTIONS.search(detail))
    ):
        return RequestRejected(said, doubtful=True) if "token" in said.lower() else every_row
    return RequestRejected(said, doubtful=True)


def _detail(body: bytes) -> Any:
    """Return the error's own account of itself, or None where the body is not a JSON object."""
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return None
    return parsed.get("detail", parsed.get("error", parsed)) if isinstance(parsed, dict) else None


def _location(entry: Any) -> list[str]:
    location = entry.get("loc") if isinstance(entry, dict) else None
    return [str(part) for part in location if part != "body"] if isinstance(location, list) else []


def _describe(detail: Any) -> str:
    """Describe an error in a short line of ASCII. A schema failure's `input` is left out, as it is the user's text."""
    if isinstance(detail, list):
        entries = [entry for entry in detail[:3] if isinstance(entry, dict)]
        text = "; ".join(f"{'.'.join(_location(entry))}: {entry.get('msg', '')}" for entry in entries)
    elif isinstance(detail, dict):
        text = ": ".join(str(detail[key]) for key in ("error_type", "message") if detail.get(key))
    else:
        text = detail if isinstance(detail, str) else ""
    return " ".join(text.split())[:300].encode("unicode_escape").decode()
