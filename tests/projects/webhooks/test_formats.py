import re

import pytest

from app.core.settings import settings
from tests.databases import one_database
from tests.projects.webhooks.steps import ALERT, happen
from tests.receiver import LOOPBACK

pytestmark = one_database

MARKUP = "<!channel> & @everyone [pay](here) **now**"


@pytest.fixture
def sent(site, receiver):
    def send(format, **event):
        site.set(webhook_allow=LOOPBACK)
        hook = site.post(site.project() + "/webhooks", {"url": receiver.url, "format": format})
        happen(**event)
        site.work()
        return receiver.requests[-1].verified(hook["secret"])

    return send


def link():
    return settings().public_url + ALERT["path"]


def when(site):
    return site.get("/projects/desk/events")["items"][0]["created_at"][:19].replace("T", " ") + " UTC"


def test_slack_gets_text_with_its_three_characters_escaped(site, sent):
    body = sent("slack", lines=[MARKUP])
    escaped = "&lt;!channel&gt; &amp; @everyone [pay](here) **now**"
    assert body["text"].split("\n") == ["desk: The team gate drifted", when(site), escaped, link()]
    assert body["mrkdwn"] is False


def test_discord_gets_no_mentions_and_no_markup_but_ours(site, sent):
    body = sent("discord", lines=[MARKUP, "a\n# b"])
    escaped = r"\<!channel\> & @everyone \[pay\](here) \*\*now\*\*"
    assert body["content"].split("\n") == [
        "**desk: The team gate drifted**",
        when(site),
        escaped,
        r"a \# b",
        f"<{link()}>",
    ]
    assert body["allowed_mentions"] == {"parse": []}


@pytest.mark.parametrize("format", ["slack", "discord", "teams"])
def test_a_chat_message_links_to_the_next_step_too(sent, format):
    step = {"sentence": "Label it.", "label": "Label the audit", "url": settings().public_url + "/projects/a_b#use"}
    body = str(sent(format, data={"next_step": step}))
    assert [body.count(each) for each in (link(), step["url"], step["label"])] == [1, 1, 1]


def test_teams_gets_one_card_of_plain_text_runs(site, sent, receiver):
    receiver.reply = 202
    body = sent("teams", lines=[MARKUP])
    [attachment] = body["attachments"]
    assert (body["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    runs = [(run["type"], run["text"]) for block in attachment["content"]["body"] for run in block["inlines"]]
    assert runs == [("TextRun", "desk: The team gate drifted"), ("TextRun", when(site)), ("TextRun", MARKUP)]
    assert attachment["content"]["actions"][0]["url"] == link()


@pytest.mark.parametrize("format", ["slack", "discord", "teams"])
def test_a_long_message_is_cut_to_fit_and_keeps_its_link(sent, receiver, format):
    body = sent(format, title="_" * 900, lines=["😀\ud800\x00" * 100] * 200)
    assert link().encode() in receiver.requests[0].body
    assert len(receiver.requests[0].body) < 28_000
    assert len(body.get("content", "").encode("utf-16-le")) <= 2 * 2000
    assert len(re.sub("&.+?;", "&", body.get("text", ""))) <= 4000
