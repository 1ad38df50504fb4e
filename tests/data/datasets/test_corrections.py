from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import func, select

from app.core.db.engine import transaction
from app.core.db.tables.datasets import Dataset, Row
from app.core.kit.actors import COMMAND_LINE
from app.data.datasets.corrections import NewLabel, set_labels
from app.data.datasets.rows import find_version
from jevboard.formats.census import Census
from jevboard.formats.rows import LabeledRow
from tests.data.datasets.steps import rows_of
from tests.team import jsonl, tickets


def correct(site, dataset_id, position, question, label, expect=201, **more):
    body = {"position": position, "question": question, "label": label, **more}
    return site.post(f"/datasets/{dataset_id}/corrections", body, expect)


def assert_census_is_of_the_rows(site, dataset_id):
    with transaction() as session:
        kept = Census.from_json(find_version(session, session.get(Dataset, dataset_id)).census)
    assert kept == Census.of(LabeledRow(**row) for row in rows_of(site, dataset_id))


def test_a_correction_makes_a_version_without_copying_rows(site):
    rows = [{"state": "a", "labels": {"team": "tech"}}, {"state": "b", "labels": {"team": "tech"}}]
    asked = site.questions()
    made = site.dataset(rows)
    first = correct(site, made, 1, "team", " Billing", reason="It is a refund", question_set_id=asked)
    assert (first["version"], first["before"], first["after"]) == (2, "tech", "billing")
    correct(site, made, 1, "urgent", "no", question_set_id=asked)
    correct(site, made, 0, "team", None)
    site.upload(f"/datasets/{made}/rows", jsonl(rows[:1]))
    labels = [{}, {"team": "billing", "urgent": False}, {"team": "tech"}]
    assert [row["labels"] for row in rows_of(site, made)] == labels
    assert rows_of(site, made, version=1) == rows
    assert rows_of(site, made, version=2)[1]["labels"] == {"team": "billing"}
    assert_census_is_of_the_rows(site, made)
    with transaction() as session:
        assert session.scalar(select(func.count()).select_from(Row)) == 3
    assert site.get(f"/datasets/{made}/corrections", position=1)["total"] == 2
    assert site.get(f"/corrections/{first['id']}") == first


def test_corrections_made_at_once_are_all_kept(site):
    made = site.dataset(tickets(4))
    changes = [(position, qid) for position in range(4) for qid in ("team", "mood")]
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(lambda change: correct(site, made, *change, "other")["version"], changes))
    assert sorted(versions) == list(range(2, 10))
    assert {(row["labels"]["team"], row["labels"]["mood"]) for row in rows_of(site, made)} == {("other", "other")}
    assert_census_is_of_the_rows(site, made)


def test_a_correction_replaces_a_label_that_was_typed_under_another_spelling(site):
    made = site.upload(site.project() + "/datasets", b"text,Team\na,TECH\nb,\n", "rows.csv")["id"]
    for position in (0, 1):
        correct(site, made, position, "team", "billing", question_set_id=site.questions())
    assert [row["labels"] for row in site.get(f"/datasets/{made}/rows")["items"]] == [{"Team": "billing"}] * 2


def test_correcting_the_only_zero_does_not_change_how_the_other_levels_are_read(site):
    asked = site.questions()
    made = site.dataset({"state": str(level), "labels": {"mood": level}} for level in (0, 1, 2))
    correct(site, made, 0, "mood", "high", question_set_id=asked)
    mood = site.get(f"/datasets/{made}/summary", question_set_id=asked)["questions"][2]
    assert (mood["counts"], mood["misfits"]) == ({"low": 0, "middle": 1, "high": 2}, {})


def test_a_correction_that_cannot_be_made_says_why_and_makes_no_version(site):
    asked = {"question_set_id": site.questions()}
    made = site.dataset([{"state": "a", "labels": {"team": "tech"}}])
    assert 'Did you mean "billing"' in str(correct(site, made, 0, "team", "biling", 422, **asked))
    assert 'Did you mean "team"' in correct(site, made, 0, "tema", "tech", 422)["detail"]
    assert "0 to 0" in correct(site, made, 1, "team", "billing", 404)["detail"]
    assert "already" in correct(site, made, 0, "team", "TECH", 409, **asked)["detail"]
    assert site.get(f"/datasets/{made}")["version"] == 1


def test_a_correction_stores_only_the_counts_that_changed(site):
    made = site.dataset([*tickets(300), {"state": "odd", "labels": {"rare": 1}}])
    for position, question, label in [(0, "team", "other"), (300, "rare", 2), (300, "rare", None), (1, "team", "x")]:
        correct(site, made, position, question, label)
        assert_census_is_of_the_rows(site, made)
    with transaction() as session:
        stored = find_version(session, session.get(Dataset, made)).stored_census
    assert ("longest" in stored, stored["meta"], list(stored["labels"])) == (False, {}, ["team", "rare"])


def test_a_label_in_another_spelling_is_no_correction(site):
    made = site.upload(site.project() + "/datasets", b"text,team,urgent\na,Billing ,yes\nb,tech,no\n", "a.csv")["id"]
    correct(site, made, 0, "team", "billing", 409)
    correct(site, made, 0, "urgent", True, 409)
    assert correct(site, made, 1, "urgent", True)["after"] == "yes"
    asked = site.questions()
    for more in ({}, {"question_set_id": asked}):
        correct(site, made, 0, "team", "billing", 409, **more)
        correct(site, made, 0, "urgent", 1, 409, **more)
    assert site.get(f"/datasets/{made}")["version"] == 2


def test_many_labels_make_one_version_that_stores_only_what_changed(site):
    made = site.dataset([{"state": "a", "labels": {"Team": "tech"}}, {"state": "b", "labels": {}}])
    labels = [
        NewLabel(1, "team", "sales", "Ada"),
        NewLabel(0, "team", "tech", "Ada"),
        NewLabel(1, "urgent", True, "Bo"),
    ]
    for _ in range(2):
        with transaction() as session:
            assert set_labels(session, COMMAND_LINE, session.get(Dataset, made), labels, "Labeled").number == 2
    assert [row["labels"] for row in rows_of(site, made)] == [{"Team": "tech"}, {"Team": "sales", "urgent": True}]
    assert [one["author"] for one in site.get(f"/datasets/{made}/corrections")["items"]] == ["Bo", "Ada"]
    assert_census_is_of_the_rows(site, made)


def test_a_page_that_is_out_of_date_does_not_replace_a_newer_label(site):
    made = site.dataset([{"state": "a", "labels": {"team": "tech"}}], question_set_id=site.questions())
    correct(site, made, 0, "team", "billing")
    change = {"question": "team", "label": "(none of these)"}
    stale = site.http.post(f"/datasets/{made}/rows/0", data=change | {"seen": 1})
    assert (stale.status_code, "changed team from tech to billing" in stale.text) == (409, True)
    assert site.http.post(f"/datasets/{made}/rows/0", data=change | {"seen": 2}).status_code == 303
