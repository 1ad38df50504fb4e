"""Reading a dataset back, and the upload page's steps without a browser."""

import json
import re
from html.parser import HTMLParser

from sqlalchemy import func, select

from app.core.db.engine import transaction
from app.core.db.tables.datasets import Row


def exported(site, dataset_id, suffix="jsonl", **params):
    response = site.http.get(f"/api/v1/datasets/{dataset_id}/rows.{suffix}", params=params)
    assert response.status_code == 200, response.text
    return response.content


def rows_of(site, dataset_id, **params):
    return [json.loads(line) for line in exported(site, dataset_id, **params).splitlines()]


def stored_rows():
    with transaction() as session:
        return session.scalar(select(func.count()).select_from(Row))


def stage(site, content, filename="rows.csv", path=None):
    """The address of the file's preview."""
    response = site.http.post(path or site.project() + "/datasets/new", files={"file": (filename, content)})
    assert response.status_code == 303, response.text
    return response.headers["location"]


def submit(site, address, **changes):
    """Press Import on the preview, with these fields changed, and give the last response."""
    fields = dict(form_fields(site.page(address)))
    if changes:
        fields = dict(form_fields(site.page(address, **fields | changes)))
    return site.http.post(address.partition("?")[0], data=fields, follow_redirects=True)


def dataset_in(response):
    assert response.status_code == 200, response.text
    return int(re.fullmatch(r"/datasets/(\d+)", response.url.path)[1])


def form_fields(html):
    """The (name, value) pairs that a browser would post."""
    reader = _Fields()
    reader.feed(html)
    return [(name, value) for name, value in reader.fields]


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.fields, self._in_textarea = [], False

    def handle_starttag(self, tag, pairs):
        attributes = dict(pairs)
        self._in_textarea = tag == "textarea"
        unsent = attributes.get("type") == "file" or (
            attributes.get("type") == "checkbox" and "checked" not in attributes
        )
        if tag in ("input", "textarea", "select") and not unsent:
            self.fields.append([attributes["name"], None if tag == "select" else attributes.get("value") or ""])
        elif tag == "option" and ("selected" in attributes or self.fields[-1][1] is None):
            self.fields[-1][1] = attributes["value"]

    def handle_data(self, data):
        if self._in_textarea:
            self.fields[-1][1] += data

    def handle_endtag(self, tag):
        if self._in_textarea:
            self.fields[-1][1] = self.fields[-1][1].removeprefix("\n").replace("\n", "\r\n")
        self._in_textarea = False
