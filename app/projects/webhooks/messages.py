"""An event as each kind of receiver wants it. Titles and lines hold users' text, which must not become markup."""

import json
import re
from html import escape
from typing import Any

from app.core.db.tables.projects import Project
from app.core.db.tables.webhooks import Event, WebhookFormat
from app.core.kit.urls import absolute_url
from app.projects.webhooks.events import EventType

FORMAT_NAMES = {"standard": "Signed JSON", "slack": "Slack", "discord": "Discord", "teams": "Microsoft Teams"}

_DISCORD_CHARACTERS = 2000
_CHAT_CHARACTERS = 3000  # under Slack's 4,000 characters and, however it is escaped, Teams's 28 KB
_MOST_LINES = 30
# A monitor's tick and any other run fail with one shape. These stand in for what one of them does not have.
_RUN_FAILED: dict[str, Any] = {
    **dict.fromkeys(["check_id", "rule", "revision", "monitor_id", "health", "next_step"]),
    **{name: [] for name in ("channels", "warnings", "gates", "alert_ids")},
    "status": "failed",
    "rows_done": 0,
}


def body_of(event: Event, project: Project, format: WebhookFormat) -> bytes:
    return json.dumps(_WRITERS[format](event, project), separators=(",", ":")).encode()


def data_of(event: Event, project: Project) -> dict[str, Any]:
    common = {"project": project.slug, "title": event.title, "lines": event.lines, "url": _link(event)}
    if event.type == EventType.RUN_FAILED:
        common |= _RUN_FAILED | {"reasons": [event.data.get("error")]}
    return common | event.data


def _standard(event: Event, project: Project) -> dict[str, Any]:
    timestamp = event.created_at.isoformat().replace("+00:00", "Z")
    return {"type": event.type, "timestamp": timestamp, "data": data_of(event, project)}


def _slack(event: Event, project: Project) -> dict[str, Any]:
    words = _clip("\n".join(_lines(event, project)), _CHAT_CHARACTERS)
    further = "".join(f"\n{label}: {url}" for label, url in _further_links(event).items())
    return {"text": escape(f"{words}\n{_link(event)}{further}", quote=False), "mrkdwn": False, "unfurl_links": False}


def _discord(event: Event, project: Project) -> dict[str, Any]:
    title, *lines = (re.sub(r"[\\*_~`|\[\]<>#]|^-", r"\\\g<0>", line) for line in _lines(event, project))
    link = f"\n<{_link(event)}>" + "".join(f"\n{label}: <{url}>" for label, url in _further_links(event).items())
    words = _clip("\n".join([f"**{_clip(title, 600)}**", *lines]), _DISCORD_CHARACTERS - len(link))
    return {"content": words + link, "allowed_mentions": {"parse": []}}


def _teams(event: Event, project: Project) -> dict[str, Any]:
    # A TextBlock reads Markdown, and a TextRun does not.
    title, *lines = _clip("\n".join(_lines(event, project)), _CHAT_CHARACTERS).split("\n")
    runs = [{"text": title, "weight": "Bolder", "size": "Medium"}, *({"text": line} for line in lines)]
    links = {"Open in Jevboard": _link(event)} | _further_links(event)
    card = {
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", **run}]} for run in runs],
        "actions": [{"type": "Action.OpenUrl", "title": label, "url": url} for label, url in links.items()],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}


_WRITERS = {
    WebhookFormat.STANDARD: _standard,
    WebhookFormat.SLACK: _slack,
    WebhookFormat.DISCORD: _discord,
    WebhookFormat.TEAMS: _teams,
}


def _link(event: Event) -> str:
    return absolute_url(event.path)


def _further_links(event: Event) -> dict[str, str]:
    """Give the link to the next step by its label, unless that is the event's own page."""
    step = event.data.get("next_step")
    return {step["label"]: step["url"]} if step and step["url"] != _link(event) else {}


def _lines(event: Event, project: Project) -> list[str]:
    """List the title, the time and then the lines, each really one line. A retry may arrive a day late."""
    title = event.title if project.name in event.title else f"{project.name}: {event.title}"
    rest = len(event.lines) - _MOST_LINES
    lines = [title, f"{event.created_at:%Y-%m-%d %H:%M:%S} UTC", *event.lines[:_MOST_LINES]]
    lines += [f"…and {rest} more."] if rest > 0 else []
    return [" ".join(line.encode(errors="replace").decode().split()) for line in lines]


def _clip(text: str, most: int) -> str:
    """Cut a text to `most` UTF-16 units, the strictest way in which a service may count characters."""
    units = text.encode("utf-16-le")
    return text if len(units) <= 2 * most else units[: 2 * (most - 1)].decode("utf-16-le", errors="ignore") + "…"
