"""Finding rows by their words, with the index and without."""

import shutil

from app.core.db.engine import transaction
from app.core.db.tables.datasets import Dataset
from app.core.settings import settings
from app.data.datasets import search
from app.server.operations.backups import back_up
from tests.databases import sqlite_only
from tests.housekeeping.removal.traces import holders_of
from tests.team import jsonl, tickets

ODD = [
    {"state": "Die STRASSE zur Rückerstattung", "meta": {"customer": "Zoë@example.com"}},
    {"state": {"body": 'she said "100% off_now"\nand left', "order": 991177}, "meta": {"tags": ["東京都", "vip"]}},
    {"state": "a nul \x00 and half a pair \ud83d", "meta": {"account": 424242}},
]
FOUND = {
    "straße": [0],
    "erstatt": [0],
    "ZOË@EX": [0],
    '"100% off_now"\nand': [1],
    "991177": [1],
    "東京都": [1],
    "東京": [1],
    "nul \x00 and": [2],
    "424242": [2],
    'off_now" and  LEFT': [1],
    "Ru\u0308cker\xadstattung": [0],
    "body": [],
    "ticket 59 ": [62],
    "1%f": [],
    "ticket 599 ": [602],
    "ticket billing": [],
}


def found(site, dataset, words, **more):
    return [row["position"] for row in site.get(f"/datasets/{dataset}/rows", text=words, **more)["items"]]


def candidates(dataset, words):
    with transaction() as session:
        return search.index().candidates(session, session.get(Dataset, dataset), words)


def test_the_index_finds_what_reading_every_row_finds(site):
    dataset = site.dataset(ODD + tickets(600))
    assert candidates(dataset, "erstatt") == ([], 0)
    assert {words: found(site, dataset, words) for words in FOUND} == FOUND
    site.work()
    assert candidates(dataset, "erstatt") == ([0], 603)
    assert {words: found(site, dataset, words) for words in FOUND} == FOUND

    site.upload(f"/datasets/{dataset}/rows", jsonl([{"state": "noch eine Erstattung"}]))
    site.call("DELETE", f"/datasets/{dataset}/rows/0", 200)
    assert found(site, dataset, "erstatt") == [603]
    assert found(site, dataset, "erstatt", version=1) == [0]

    site.call("DELETE", f"/datasets/{dataset}", 204)
    assert holders_of("strasse") == set()
    assert list(settings().data_dir.glob("*.search/*")) == []


def test_a_runs_rows_are_found_by_their_meta(site):
    rows = tickets(5)
    rows[3]["meta"]["customer"] = "kim@example.com"
    assert [row["position"] for row in site.get(f"/runs/{site.run(rows)['id']}/rows", text="KIM@")["items"]] == [3]


@sqlite_only
def test_an_index_that_is_damaged_or_of_other_rows_is_not_believed_and_is_built_again(site, tmp_path):
    dataset = site.dataset(tickets(10))
    back_up(tmp_path / "backup")
    site.upload(f"/datasets/{dataset}/rows", jsonl(tickets(600, 1000)))
    site.work()
    (file,) = settings().data_dir.glob("*.search/*")

    shutil.copy(tmp_path / "backup", tmp_path / "restored")
    shutil.copytree(file.parent, tmp_path / "restored.search")
    site.set(database_url=f"sqlite:///{tmp_path / 'restored'}")
    site.upload(f"/datasets/{dataset}/rows", jsonl(tickets(600, 2000)))
    for _ in ("stale", "damaged"):
        assert found(site, dataset, "ticket 2007 ") == [17]
        site.work()
        assert candidates(dataset, "2007") == ([17], 610)
        (tmp_path / "restored.search" / file.name).write_bytes(b"not a database" * 100)
