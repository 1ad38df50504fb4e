"""What a dataset holds, and the rows behind each count."""

import html
import re

import pytest

from tests.databases import one_database
from tests.team import jsonl, tickets

ROWS = [
    {"state": "Alpha", "labels": {"team": "Tech", "urgent": "yes"}},
    {"state": "beta", "labels": {"team": "billing"}},
    {"state": "Alpha", "labels": {"team": "billing", "urgent": True}},
    {"state": "beta", "labels": {"team": "BILLING"}},
    {"state": "x" * 120_000, "labels": {"team": "sales"}},
    {"state": "gamma", "labels": {}},
]


@pytest.fixture
def made(site):
    """ROWS in two files, so that the repeats span them."""
    dataset_id = site.dataset(ROWS[:2])
    site.upload(f"/datasets/{dataset_id}/rows", jsonl(ROWS[2:]))
    return f"/datasets/{dataset_id}"


def test_the_summary_counts_labels_as_the_questions_read_them(site, made):
    summary = site.get(made + "/summary", question_set_id=site.questions())
    team, urgent, mood = summary["questions"]
    assert (team["labeled"], team["counts"], team["misfits"]) == (5, {"billing": 3, "tech": 1}, {"sales": 1})
    assert (urgent["counts"], mood["labeled"]) == ({"no": 0, "yes": 2}, 0)
    assert (summary["unlabeled"], summary["repeated_rows"], summary["conflicting_states"]) == (1, 2, 1)
    assert summary["conflicts"] == [{"question": "team", "positions": [0, 2]}]
    assert summary["near_budget"] == [{"position": 4, "chars": 120_000}]
    site.post(made + "/corrections", {"position": 0, "question": "team", "label": "billing"})
    assert site.get(made + "/summary")["conflicts"] == []
    assert site.get(made + "/summary", version=2)["conflicting_states"] == 1


def test_a_question_says_how_far_it_is_from_50_and_200(site):
    expected = {49: ("too few rows", 1, 151), 50: ("provisional", 0, 150), 200: ("enough", 0, 0)}
    for rows, standing in expected.items():
        team = site.get(f"/datasets/{site.dataset(tickets(rows))}/summary")["questions"][0]
        assert (team["standing"], team["rows_to_gate"], team["rows_to_solid"]) == standing


def test_rows_are_filtered_and_paged(site, made):
    asked = site.questions()

    def positions(**params):
        return [row["position"] for row in site.get(made + "/rows", question_set_id=asked, **params)["items"]]

    assert positions(limit=3, offset=1) == [1, 2, 3]
    assert positions(offset=9) == []
    assert positions(question="team", label="billing") == [1, 2, 3]
    assert positions(question="team", label="billing", limit=1, offset=2) == [3]
    assert positions(question="urgent", label="yes") == positions(text="ALPH") == [0, 2]
    assert positions(question="urgent", show="unlabeled") == [1, 3, 4, 5]
    assert positions(show="unlabeled") == [5]
    assert positions(show="long") == [4]
    assert positions(show="repeated") == [2, 3]
    assert positions(show="repeated", text="beta") == [3]
    assert positions(show="conflicting") == [0, 2]
    site.get(made + "/rows", 422, label="tech")


def test_every_count_on_the_page_leads_to_that_many_rows(site, made):
    page = site.page(made, question_set_id=site.questions())
    assert "Some labels for team do not fit" in page
    links = re.findall(r'href="([^"]*/rows\?[^"]*)">(?:[^<]*\()?(\d+)(?! text)', page)
    assert len(links) >= 10
    for address, number in links:
        rows = site.page(html.unescape(address))
        assert f"<p>{number} of 6 rows match" in rows, address
        assert rows.count(f'href="{made}/rows/') == int(number), address


@one_database
def test_a_viewer_sees_every_page_of_a_dataset_and_no_control_that_changes_it(site, made):
    site.questions()
    viewer = site.client("viewer")
    paths = [made + end for end in ["", "/rows", "/rows/0", "/versions", "/corrections", "/repeats"]]
    for path in [*paths, "/projects/desk/datasets", "/projects/desk/questions", "/question-sets/1"]:
        response = viewer.get(path)
        assert response.status_code == 200
        assert not re.search(r'method="post"|/new|/add"', response.text), path
