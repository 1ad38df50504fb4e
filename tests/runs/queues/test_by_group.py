"""A queue that draws a size for each group."""

import json
from collections import Counter

import pytest
from sqlalchemy import select

from app.core.db.engine import transaction
from app.core.db.tables.queues import QueueItem
from app.runs.queues.items import cast
from tests.monitoring.audits.people import finish, items_of, label
from tests.monitoring.production.traffic import TEAM, WIRE, P, send, sure
from tests.publishing.revisions.files import file_of, import_file, served, words

BY = {"certify": 0.95, "by": "meta.language", "resamples": 20}


@pytest.fixture
def run(site):
    """Unlabeled rows: 150 English, 60 German, 3 French and one with no language. Jev is sure that each is tech."""
    site.jev.answer = lambda *_: {"answers": {"team": {"type": "choice", "choice": "tech", "confidence": 0.9}}}
    languages = ["en"] * 150 + ["de"] * 60 + ["fr"] * 3 + [None]
    rows = [{"state": f"ticket {at}", "meta": {"language": each, "id": at}} for at, each in enumerate(languages)]
    return site.run(rows, TEAM, unlabeled=True)


def finished(site, run, skipping=range(0), **drawn):
    queue = site.post(P + "/queues", {"run_id": run["id"]} | (drawn or {"size": 60, "by": "meta.language"}))
    with transaction() as session:
        for item in session.scalars(select(QueueItem)).all():
            skip = "I cannot read it." if item.subject in skipping else None
            cast(
                item, {"who": "user:0", "name": "A labeler", "labels": None if skip else {"team": "tech"}, "skip": skip}
            )
    return queue, {"id": site.post(f"/queues/{queue['id']}/finish")["run_id"]}


@pytest.mark.slow
def test_it_certifies_each_group_and_nothing_over_all_rows(site, run):
    queue, sample = finished(site, run)

    prices = {"volume": 1000, "wrong_cost": 4, "escalation_cost": 1}
    assert "certify nothing" not in site.page(f"/queues/{queue['id']}")
    assert "A gate for each language handles" in words(site.page(f"/runs/{sample['id']}/gates"))
    assert "That many rows for" in site.page(P + "/queues/new", by="meta.language")
    overall = site.publish(sample, expect=409, certify=0.95)
    limited = site.publish(sample, expect=409, force=True, max_missed={"team": {"tech": 0.1}}, **BY)
    [gate] = site.post(f"/runs/{sample['id']}/recommendations", BY | {"target_accuracy": 0.9}, 200)["gates"]
    page = words(
        site.page(f"/runs/{sample['id']}/gates", target_accuracy="90", certify="95", by="meta.language", **prices)
    )
    fallback = {"target_accuracy": 0.9, "guard": "none", "fallback_accuracy": 0.9, "fallback_cost": 1}
    assert "whole of the traffic" in site.post(f"/runs/{sample['id']}/explorer", fallback, 422)["detail"]
    revision = site.publish(sample, force=True, **BY)

    rows = site.get(f"/runs/{sample['id']}/rows", limit=200)["items"]
    assert (queue["by"], queue["size"]) == ("meta.language", 123)
    assert Counter(row["meta"]["language"] for row in rows) == {"en": 60, "de": 60, "fr": 3}
    assert all("drawn with a size for each value of meta.language" in each["detail"] for each in (overall, limited))
    assert (gate["coverage"], gate["in_sample"]) == (None, None)
    assert "A gate for each language handles a share of each group. It promises at least 90%" in page
    assert "cannot price your traffic" in page
    assert revision["promise"] == {"language = de": 0.9, "language = en": 0.9}
    provenance = json.loads(served(site))["provenance"]
    assert "policyRows" not in provenance
    assert not any("certified" in each for each in provenance["gates"].values())


def test_a_group_with_over_a_tenth_skipped_certifies_nothing(site, run):
    _, sample = finished(site, run, skipping=range(150, 158))

    assert "the group de was skipped: 8 of 60" in site.publish(sample, expect=409, force=True, **BY)["detail"]


@pytest.mark.slow
def test_nor_does_it_where_a_uniform_sample_is_grouped_afterwards(site, run):
    _, sample = finished(site, run, skipping=range(150, 158), size=214)

    assert "the group de was skipped: 8 of 60" in site.publish(sample, expect=409, force=True, **BY)["detail"]
    assert site.publish(sample, force=True, group_targets={"de": None}, **BY)["promise"] == {"language = en": 0.9}
    assert site.publish(sample, force=True, certify=0.95)["promise"] == {"team": 0.9}


@pytest.mark.slow
def test_nor_do_pooled_audits(site):
    import_file(site, file_of("team", definitions=WIRE))
    sent = [
        each | {"state": each["id"], "meta": {"language": "de" if at < 60 else "en"}}
        for at, each in enumerate(sure(0.9, 200))
    ]
    send(site, sent)
    audit = site.post(P + "/audits", {"size": 200})
    label(audit, skipping=[at for at, key in enumerate(items_of(audit)) if int(key[1:]) < 8])
    finish(site, audit)
    pooled = {"id": site.post(P + "/audits/pool")["run_id"]}

    assert "the group de was skipped: 8 of 60" in site.publish(pooled, expect=409, force=True, **BY)["detail"]


@pytest.mark.slow
def test_it_judges_only_the_gates_of_its_own_groups_in_a_check(site, run):
    _, sample = finished(site, run)
    site.publish(sample, force=True, **BY)
    site.publish(sample, force=True)

    grouped, overall = (site.post(P + "/checks", {"run_id": sample["id"], "revision": at}) for at in (1, 2))

    assert [gate["covered"] for gate in grouped["gates"]] == [60, 60]
    assert (overall["status"], overall["gates"][0]["status"]) == ("inconclusive", "no data")


def test_a_field_that_is_misspelled_or_has_too_many_values_is_refused(site, run):
    def refusal(by):
        return site.post(P + "/queues", {"run_id": run["id"], "size": 5, "by": by}, 422)["detail"]

    assert "Did you mean 'meta.language'" in refusal("meta.langauge")
    assert "214 different values" in refusal("meta.id")
    assert "the run's questions are team" in refusal("language")
