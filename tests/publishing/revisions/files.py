"""Runs and thresholds files that these tests can work out by hand."""

import html
import json
import re

from tests.evals.runs import generated, team_records
from tests.team import jsonl

P = "/projects/desk"
FILE = f"/api/v1{P}/thresholds.json"

# 400 rows. The gates at 1.0, 0.9, 0.7 and 0.5 cover 100, 200, 300 and 400 of them, with 0, 4, 24 and 74 wrong.
LADDER = (1.0, 100, 0), (0.9, 96, 4), (0.7, 80, 20), (0.5, 50, 50)


def imported(team, records, slug="desk"):
    return team.upload(team.project(slug) + "/runs/import", jsonl(records), "run.jsonl")


def ladder(team, slug="desk"):
    return imported(team, team_records(*LADDER), slug)


def three_questions(team, rows=400):
    """A Choice, a Score and a Noul, so a composite too. Every gate can reach 85%."""
    return imported(team, generated(0, rows))


def file_of(*ids, threshold=0.8, composite=True, **more):
    measured = {"threshold": threshold, "accuracy": 0.95, "coverage": 0.5, "n": 400}
    document = {"version": 1, "model": "jev-latest", "questions": {q: {"type": "choice"} | measured for q in ids}}
    if composite and len(ids) > 1:
        document["composite"] = measured | {"questions": sorted(ids)}
    return json.dumps(document | more).encode()


def import_file(team, content, expect=201, slug="desk", **fields):
    return team.upload(team.project(slug) + "/thresholds/import", content, "thresholds.json", expect, **fields)


def served(team, channel="production"):
    response = team.http.get(FILE, params={"channel": channel})
    assert response.status_code == 200, response.text
    return response.content


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page)).split())


def link(page, text):
    return html.unescape(re.search(rf'<a [^>]*?href="([^"]*)"[^>]*>{re.escape(text)}', page)[1])


def submit(site, page, path, **typed):
    """Post a page's form with its hidden fields, as a browser would."""
    form = re.search(rf'<form[^>]*method="post"[^>]*action="{re.escape(path)}">(.*?)</form>', page, re.DOTALL)[1]
    fields = {}
    for name, value in re.findall(r'type="hidden" name="([^"]*)" value="([^"]*)"', form):
        fields.setdefault(name, []).append(html.unescape(value))
    return site.http.post(path, data=fields | typed)
