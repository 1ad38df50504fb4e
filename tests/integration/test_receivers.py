"""Real chat services and a real HTTPS receiver. Each test posts one message, and only if its address is set."""

import os
from uuid import uuid4

import pytest

from app.core.db.tables.base import now
from app.core.db.tables.projects import Project
from app.core.db.tables.webhooks import Event
from app.core.settings import Settings, configure
from app.projects.webhooks.messages import body_of
from app.projects.webhooks.sending import send

# Markup, mentions and more than any service takes in one message.
LINES = ["This must ping nobody: <!channel> @everyone [a](b) **c** & 工单 😀", *["A long line. " * 20] * 40]


@pytest.mark.parametrize(
    ("setting", "format"),
    [
        ("JEVBOARD_TEST_SLACK_URL", "slack"),
        ("JEVBOARD_TEST_DISCORD_URL", "discord"),
        ("JEVBOARD_TEST_TEAMS_URL", "teams"),
        ("JEVBOARD_TEST_HTTPS_URL", "standard"),
    ],
)
def test_the_service_accepts_our_message(setting, format):
    if setting not in os.environ:
        pytest.skip(f"{setting} is not set")
    network = {
        "webhook_allow": os.environ.get("JEVBOARD_TEST_WEBHOOK_ALLOW"),
        "webhook_proxy": os.environ.get("JEVBOARD_TEST_WEBHOOK_PROXY"),
    }
    configure(Settings(**{name: value for name, value in network.items() if value}))
    event = Event(type="webhook.test", title="A synthetic test", lines=LINES, path="/", data={}, created_at=now())
    body = body_of(event, Project(slug="tests", name="Jevboard's tests"), format)
    outcome = send(os.environ[setting], ["whsec_AAAA"], f"msg_{uuid4().hex}", body)
    assert outcome.error is None, outcome.reply
