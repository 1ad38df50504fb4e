"""One message serves pages and programs. Only programs are shown how a mapping would say it."""

import html
import re

import pytest

from tests.data.datasets.steps import stage, submit
from tests.databases import one_database
from tests.team import jsonl, tickets

FIELD_NAMES = re.compile(r"\b(state|meta|gold|mapping|API|[a-z]+_[a-z]+)\b")


def notes_in(page):
    notes = re.findall(r'<div class="note (?:bad|warn)".*?</div>', page, re.DOTALL)
    return " ".join(html.unescape(re.sub("<.*?>", " ", " ".join(notes))).split())


@one_database
@pytest.mark.parametrize(
    ("path", "content", "said", "syntax"),
    [
        ("add", b"text,team\nhello,legal\n", "Add what is missing to the options", '{"add_options": true}'),
        ("add", b"text,team\nhello,3\n", "say what each stands for", '{"values": '),
        ("add", b"text,mood\nhello,1\n", "say where the numbers start", '{"first_level": 0} or {"first_level": 1}'),
        ("add", "text,team\ncafé au lait,tech\n".encode("cp1252"), "choose its encoding", '{"encoding": '),
        ("add", jsonl([{"state": "", "labels": {"team": "tech"}}]), "empty in every row", '{"state": "COLUMN"}'),
        ("add", jsonl([*tickets(1), {"state": None, "labels": {}}]), "line 2: The text is missing", ""),
        ("merge", b"text,team\nhello,legal\n", "Add what is missing to the options", '{"add_options": true}'),
    ],
)
def test_a_page_says_what_the_api_says_without_its_field_names(site, path, content, said, syntax):
    questions = site.questions()
    dataset = f"/datasets/{site.dataset(tickets(3), question_set_id=questions)}"
    address = stage(site, content, path=f"{dataset}/{path}")
    shown = notes_in(site.page(address) + submit(site, address).text)
    assert said in shown
    assert not FIELD_NAMES.findall(shown)
    route = f"/api/v1{dataset}/{'rows' if path == 'add' else 'labels'}"
    sent = site.http.post(route, files={"file": ("rows.csv", content)}, data={"question_set_id": questions})
    assert syntax in sent.text.replace('\\"', '"')
