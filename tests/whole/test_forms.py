"""Every form on every page, sent as it stands."""

import sqlite3
from html.parser import HTMLParser

import pytest

from app.core.settings import settings
from tests.databases import one_database
from tests.everything import fill
from tests.receiver import LOOPBACK
from tests.signing_in import add_user, signed_in
from tests.team import jsonl, tickets
from tests.whole.routes import page_addresses

TYPED = {"email": "new@example.com", "slug": "another", "cron": "0 9 29 2 *", "confirm": "desk"}

LAST = ("/sign-out", "/projects/desk/delete", "/delete", "/remove", "/cancel")


class Forms(HTMLParser):
    """`presses` has an address, fields and file fields for each button of each form that posts."""

    def __init__(self, path, html, typed):
        super().__init__()
        self.path, self.typed, self.presses = path, typed, []
        self.form = self.open = None
        self.feed(html)

    def handle_starttag(self, tag, pairs):
        attributes = dict(pairs)
        name, kind, value = (attributes.get(key) for key in ("name", "type", "value"))
        if tag == "form" and attributes.get("method") == "post":
            self.form = attributes.get("action") or self.path
            self.fields, self.files, self.buttons = {}, [], []
        elif self.form is None or "disabled" in attributes:
            return
        elif tag == "button" and kind != "button":
            self.buttons.append((attributes.get("formaction") or self.form, {name: value} if name else {}))
        elif tag == "option" and (self.open not in self.fields or "selected" in attributes):
            self.fields[self.open] = value or ""
        elif tag in ("select", "textarea"):
            self.open = name
        elif tag == "input" and kind == "file":
            self.files.append(name)
        elif tag == "input" and name and (kind not in ("checkbox", "radio") or "checked" in attributes):
            needed = "required" in attributes or kind == "checkbox"
            self.fields[name] = value or (self.typed.get(name, "typed") if needed else "")

    def handle_data(self, text):
        if self.form and self.lasttag == "textarea" and self.open:
            self.fields[self.open] = text

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open = None
        elif tag == "form" and self.form:
            self.presses += [(action, self.fields | pressed, self.files) for action, pressed in self.buttons]
            self.form = None


@pytest.mark.slow
@one_database
def test_a_form_that_changes_or_pays_for_something_redirects_so_that_a_reload_cannot_repeat_it(site, receiver):
    site.set(webhook_allow=LOOPBACK)
    pages = page_addresses(site.app, fill(site, receiver, rows=120))
    add_user(site, "viewer")
    admin = signed_in(site)
    typed = TYPED | {"url": receiver.url}
    presses = [press for path in pages for press in Forms(path, admin.get(path).text, typed).presses]
    presses.sort(key=lambda press: [part in press[0] for part in LAST])
    watcher = sqlite3.connect(settings().sqlite_file)

    def state():
        return watcher.execute("PRAGMA data_version").fetchone(), len(site.jev.calls)

    statuses = {}
    for action, fields, files in presses:
        before = state()
        sent = {name: ("rows.jsonl", jsonl(tickets(3))) for name in files}
        response = admin.post(action, data=fields, files=sent or None)
        assert response.status_code < 500, action
        if state() != before:
            statuses.setdefault(action, set()).add(response.status_code)
    watcher.close()
    assert [action for action in statuses if 200 in statuses[action]] == []
    assert {"/admin/team", "/admin/tokens", "/admin/server", "/projects/desk/webhooks"} <= set(statuses)
    assert len(statuses) > 30
