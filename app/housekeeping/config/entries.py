"""What the server holds now, in the terms of the file. An export prints these, and a plan compares with them."""

import re
from contextlib import suppress
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from app.core.db.tables.monitors import Monitor
from app.core.db.tables.projects import QuestionSet
from app.core.db.tables.webhooks import Webhook, WebhookStatus
from app.housekeeping.config.schemas import MonitorEntry, WebhookEntry
from jevboard.errors import InputError
from jevboard.formats.config import Config, parse_config, sort_config

Entry = dict[str, Any]


def entry_of(record: object, schema: type[BaseModel], **given: Any) -> Entry:
    """Read each of a schema's fields from a record, but for those that are `given`."""
    values = {name: given[name] if name in given else getattr(record, name) for name in schema.model_fields}
    first = {name: values[name] for name in ("name", "dataset") if name in values}
    return dict(to_jsonable_python(first | values))


def config_of(question_set: QuestionSet) -> Config:
    """Give a set's wording as a file would be read. A set that came with imported answers may be spelled otherwise."""
    with suppress(InputError):
        return parse_config(sort_config(question_set.questions, question_set.model))
    return Config(question_set.questions, question_set.model)


def monitor_entry(monitor: Monitor) -> Entry:
    return entry_of(monitor, MonitorEntry, dataset=monitor.dataset.name if monitor.dataset else None)


def webhook_entry(webhook: Webhook, slug: str | None) -> Entry:
    """Describe a webhook with no part of its address, which rules out the name that it has by default."""
    variable = webhook.url_variable or re.sub(r"\W", "_", f"WEBHOOK_{slug or 'all'}_{webhook.id}").upper()
    name = None if webhook.name == webhook.host else webhook.name
    paused = webhook.status == WebhookStatus.PAUSED
    return entry_of(webhook, WebhookEntry, name=name, url=f"${{{variable}}}", paused=paused)
