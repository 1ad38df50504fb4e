"""Pages use one word for each thing, and none of the API's."""

import re
from html.parser import HTMLParser

import pytest

from tests.databases import one_database
from tests.everything import fill
from tests.receiver import LOOPBACK
from tests.signing_in import signed_in
from tests.whole.routes import page_addresses

SAY_INSTEAD = {
    r"thresholds?(?!\.json)|cut-points?|polic(y|ies)": "gate",
    r"floors?": "promise",
    r"coverage|acts? on|acted|covered": "handles, or the share handled",
    r"composite": "the whole row",
    r"question sets?|config(?!\.)": "questions, or a wording",
    r"states?": "text",
    r"meta": "field",
    r"gold|truth": "label",
    r"predictions?": "answer",
    r"items?|(?<!letter )cases?": "row",
    r"audit log": "activity",
    r"noul(?!:)": "yes/no question",
    r"evidence|ticks?|trials?|workbench|(?<!jev-)guards?|provenance|out of bag|ECE|δ": "it plainly, or fold it away",
    r"(?<![./])(?!jvb_)[a-z]*(_[a-z]+)+": "it in words",
}
NOT_PROSE = {"script", "code", "pre", "textarea"}
THE_METHOD = "How this is measured"


class Prose(HTMLParser):
    """A page's text, without code and without what is folded under `THE_METHOD`."""

    def __init__(self, page):
        super().__init__()
        self.text, self.in_code, self.folds = "", 0, []
        self.feed(page)

    def handle_starttag(self, tag, _):
        self.text += " "
        self.in_code += tag in NOT_PROSE
        self.folds += [False] * (tag == "details")

    def handle_endtag(self, tag):
        self.text += " "
        self.in_code -= tag in NOT_PROSE
        if tag == "details":
            self.folds.pop()

    def handle_data(self, data):
        if self.folds and data.strip() == THE_METHOD:
            self.folds[-1] = True
        if not self.in_code and not any(self.folds):
            self.text += data


def banned_in(page):
    text = " ".join(Prose(page).text.split())
    return [
        f"…{text[max(found.start() - 40, 0) : found.end() + 30]}…: for “{found[0]}”, say {word}"
        for banned, word in SAY_INSTEAD.items()
        for found in re.finditer(rf"\b({banned})\b", text, re.IGNORECASE)
    ]


@one_database
@pytest.mark.slow
def test_no_page_shows_a_banned_word_in_its_prose(site, receiver):
    assert len(banned_in("<p>Its coverage, max_cost and <code>gold</code></p>")) == 2
    site.set(webhook_allow=LOOPBACK)
    full = page_addresses(site.app, fill(site, receiver))
    site.project("empty")
    empty = [path.replace("/desk", "/empty") for path in full if re.fullmatch(r"/projects/desk(?!/channels/)\D*", path)]
    browser = signed_in(site)
    found = {}
    for path in full + empty:
        response = browser.get(path)
        assert response.status_code == 200, path
        found |= dict.fromkeys(banned_in(response.text), path)
    assert not found, "\n".join(f"{path} {said}" for said, path in found.items())
