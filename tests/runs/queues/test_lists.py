"""A labeler's home: the queues that wait for them, across projects."""

import re
from datetime import timedelta

from sqlalchemy import update

from app.core.db.engine import transaction
from app.core.db.tables.audits import Audit
from app.core.db.tables.base import now
from tests.databases import statements_from_now
from tests.monitoring.production.traffic import WIRE, sure
from tests.publishing.revisions.files import file_of, import_file, words
from tests.runs.queues.steps import Person, new_queue
from tests.signing_in import member


def audit_due(site, slug, days):
    import_file(site, file_of("team", definitions=WIRE), slug=slug)
    site.post(f"/projects/{slug}/decisions", {"decisions": sure(0.9, 3)}, 200)
    audit = site.post(f"/projects/{slug}/audits", {"size": 3})
    with transaction() as session:
        session.execute(update(Audit).filter_by(id=audit["id"]).values(due_at=now() + timedelta(days=days)))
    return audit["queue_id"]


def offered(client):
    on_the_page = [int(each) for each in re.findall(r'href="/queues/(\d+)/label"', client.get("/queues").text)]
    assert [each["id"] for each in client.get("/api/v1/queues?waiting=true").json()["items"]] == on_the_page
    return on_the_page


def test_audits_lead_by_when_they_are_due_and_only_where_one_may_label(site):
    soon, overdue, later = (audit_due(site, *each) for each in (("a", 1), ("b", -1), ("c", 5)))
    sample = new_queue(site, rows=4, size=2)["id"]
    labeler = site.client("labeler")
    assert offered(labeler) == [overdue, soon, later, sample]
    assert "4 queues wait for your labels" in (page := words(labeler.get("/queues").text))
    assert page.count("overdue") == 1
    assert offered(member(site, "ann@example.com", a="labeler", b="viewer")) == [soon]
    assert offered(site.client("labeler", "c")) == [later]


def test_a_queue_stops_waiting_for_someone_who_has_given_every_label_that_they_can(site):
    queue = new_queue(site, rows=4, size=2, second_review=1)
    ann, bob = site.client("labeler"), site.client("labeler")
    Person(ann, queue).label_all()
    assert (offered(ann), offered(bob)) == ([], [queue["id"]])
    assert "Nothing waits for you" in ann.get("/queues").text
    assert f'href="/queues/{queue["id"]}"' in ann.get("/queues?waiting=false").text


def test_a_list_of_queues_takes_no_more_statements_as_it_grows(site):
    first, statements = new_queue(site, rows=4, size=2), statements_from_now()

    def listed():
        statements.clear()
        waiting = [each["waiting"] for each in site.get("/projects/desk/queues")["items"]]
        site.page("/projects/desk/queues")
        return waiting, len(statements)

    _, for_one = listed()
    for size in (3, 4):
        site.post("/projects/desk/queues", {"run_id": first["run_id"], "size": size})
    assert listed() == ([4, 3, 2], for_one)
