"""Adding rows."""

from tests.data.datasets.steps import rows_of, stored_rows
from tests.team import jsonl, tickets


def test_added_rows_make_a_new_version_and_leave_the_old_one(site):
    made = site.dataset(tickets(5))
    added = site.upload(f"/datasets/{made}/rows", jsonl(tickets(6, 3)), "C:\\week\\two.jsonl")
    assert (added["id"], added["version"], added["rows"]) == (made, 2, 11)
    [warning] = added["warnings"]
    assert warning.startswith("The dataset already had the text of 2 rows. Each row counts.")
    assert warning.endswith("merge a file instead.")
    assert rows_of(site, made) == tickets(5) + tickets(6, 3)
    assert rows_of(site, made, version=1) == tickets(5)
    assert stored_rows() == 11
    versions = site.get(f"/datasets/{made}/versions")["items"]
    assert [(one["version"], one["change"]) for one in versions] == [
        (2, "Added 6 rows from two.jsonl"),
        (1, "Added 5 rows from rows.jsonl"),
    ]
    assert site.get("/projects/desk/datasets") == {"items": [added], "total": 1}
    assert site.get(f"/datasets/{made}", version=1)["rows"] == 5
    assert "its latest is 2" in site.get(f"/datasets/{made}/rows.jsonl", 404, version=3)["detail"]


def test_added_rows_count_their_levels_as_the_dataset_does(site):
    made = site.upload(site.project() + "/datasets", b"text,mood\na,1\n", "a.csv", mapping='{"first_level": 1}')["id"]
    path = f"/datasets/{made}/rows"
    assert (
        "count from 1" in site.upload(path, b"text,mood\nb,1\n", "b.csv", 409, mapping='{"first_level": 0}')["detail"]
    )
    site.upload(path, b"text,mood\nb,2\n", "b.csv", question_set_id=site.questions())
    assert [row["labels"]["mood"] for row in site.get(path)["items"]] == ["1", "middle"]


def test_another_projects_ids_are_not_found(site):
    made, asked = site.dataset(tickets(2)), site.questions()
    site.post(f"/datasets/{made}/corrections", {"position": 0, "question": "team", "label": None})
    site.upload(site.project("other") + "/datasets", jsonl(tickets(1)), expect=404, question_set_id=asked)
    own = site.dataset(tickets(1), "other")
    outsider = site.client("editor", "other")
    paths = [f"/datasets/{made}{end}" for end in ["", "/rows", "/rows.csv", "/rows.jsonl", "/summary", "/versions"]]
    paths += ["/corrections/1", f"/question-sets/{asked}", f"/datasets/{own}/summary?question_set_id={asked}"]
    assert {outsider.get("/api/v1" + path).status_code for path in paths} == {404}
    assert outsider.get(f"/projects/other/questions/new?dataset_id={made}").status_code == 404
