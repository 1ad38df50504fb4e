"""Markup in every field that a user can write stays text on every page."""

from html.parser import HTMLParser

import pytest

from tests.databases import one_database
from tests.everything import fill
from tests.receiver import LOOPBACK
from tests.signing_in import signed_in
from tests.whole.routes import address, page_addresses, routes_of

MARK = """'" x-mark=1><x-mark>{{7*7}}&lt;"""


class Watch(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.text = set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.text += data


@one_database
@pytest.mark.slow
def test_markup_is_shown_as_typed_on_every_page(site, receiver):
    site.set(webhook_allow=LOOPBACK)
    ids = fill(site, receiver, mark=MARK)
    browser = signed_in(site)
    fragments = [
        address(path, ids)
        for _, path, _ in routes_of(site.app)
        if path.endswith(("/summary", "/details", "/repeats", "/overview"))
    ]
    shown = 0
    for url in page_addresses(site.app, ids) + [url for url in fragments if not url.startswith("/api/")]:
        for query in ({}, dict.fromkeys(("text", "gold", "slice_value", "next", "model", "channel"), MARK)):
            response = browser.get(url) if not query else browser.get(url.partition("?")[0], params=query)
            assert response.status_code < 500 if query else response.status_code == 200, url
            page = Watch(response.text)
            assert not any("x-mark" in name for name in page.names), url
            assert "49&lt;" not in page.text, url
            shown += MARK in page.text
    assert shown > 80
