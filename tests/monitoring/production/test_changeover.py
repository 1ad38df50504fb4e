"""While services take up a new revision, each decision counts under its own."""

from datetime import timedelta

from sqlalchemy import select

from app.core.db.engine import transaction
from app.core.db.tables.thresholds import ChannelMove
from tests.monitoring.decisions.spans import REPLY, export, span
from tests.monitoring.production.traffic import WIRE, P, days_ago, send, sure
from tests.publishing.revisions.files import FILE, file_of, import_file, words

REWORDED = {"team": WIRE["team"] | {"instructions": "Who helps?"}}


def revisions(site):
    return {int(each["id"], 16): each["revision"] for each in site.get(P + "/decisions")["items"]}


def trouble(site):
    site.work()
    return [each["type"] for each in site.get(P + "/events")["items"] if each["type"] != "thresholds.published"]


def measured_on(version):
    return file_of("team", definitions=WIRE, provenance={"answeredBy": [version]})


def age_moves(by):
    with transaction() as session:
        for move in session.scalars(select(ChannelMove)):
            move.created_at -= by


def token(site, name):
    made = site.post("/tokens", {"name": name, "role": "service", "project": "desk"})
    return {"Authorization": f"Bearer {made['token']}"}


def test_spans_count_under_the_revision_whose_wording_they_asked_for_a_day(site):
    renamed = {"desk": WIRE["team"]}
    import_file(site, file_of("team", definitions=WIRE))
    import_file(site, file_of("desk", definitions=renamed), force=True)
    answered = {"answers": {"desk": REPLY["answers"]["team"]}}

    export(site, span(1), span(2, renamed, reply=answered), span(3, REWORDED), *map(span, range(100, 600)))
    assert {each["name"]: each["decisions"] for each in site.get(P + "/production")["revisions"]} == {
        1: 501,
        2: 1,
        None: 1,
    }
    assert trouble(site) == []

    import_file(site, file_of("team", definitions=REWORDED), force=True)
    age_moves(timedelta(days=2))
    export(site, span(4))
    assert revisions(site)[4] is None


def test_the_old_version_is_no_change_of_model_in_spans_or_in_calls_that_were_in_flight(site):
    import_file(site, measured_on("jev-1.14.0"))
    import_file(site, measured_on("jev-1.16.0"))

    export(site, span(1), span(2, reply=REPLY | {"model": "jev-1.16.0"}))
    send(site, sure(0.9, model="jev-1.14.0", revision=2))
    assert (revisions(site), trouble(site)) == ({1: 1, 2: 2, 0xD0: 2}, [])

    age_moves(timedelta(hours=1))
    send(site, sure(0.9, 1, 1, model="jev-1.14.0", revision=2))
    assert "model.changed" in trouble(site)


def test_production_shows_the_share_on_each_and_who_is_behind(site):
    def log(who, sent):
        site.call("POST", P + "/decisions", 200, json={"decisions": sent}, headers=who)

    import_file(site, file_of("team", definitions=WIRE))
    web, mail, nightly, twin = (token(site, name) for name in ("web", "mail", "nightly", "nightly"))
    site.http.get(FILE, headers=nightly)
    log(web, sure(0.9, 9, 100, revision=1))
    import_file(site, file_of("team", definitions=REWORDED))
    site.http.get(FILE, headers=twin)
    log(web, sure(0.9, 6, revision=2) + sure(0.9, 9, 200, revision=1, at=days_ago(0.01)))
    log(mail, sure(0.9, 2, 10, revision=1))
    site.record_fetches()

    shown = site.get(P + "/production/changeover")

    assert [tuple(each.values()) for each in shown["shares"]] == [(2, 6, 0.75), (1, 2, 0.25)]
    behind = [(each["name"], each["seen"]) for each in shown["behind"]]
    assert behind == [("mail (token)", "logging"), ("nightly (token)", "fetching")]
    assert "75.0% are on revision 2 and 25.0% on revision 1." in words(site.page(P + "/production"))


def test_a_rollback_is_one_press_and_is_refused_from_a_stale_page(site):
    for threshold in (0.7, 0.8, 0.9):
        import_file(site, file_of("team", threshold=threshold))
    assert "Roll back to revision 2" in site.page(P + "/production")

    first, again = (site.http.post(P + "/channels/production/rollback", data={"replaces": 3}) for _ in range(2))

    assert (first.status_code, again.status_code, site.get(P + "/channels/production")["revision"]) == (303, 409, 2)
    assert "has moved since you looked" in again.text
