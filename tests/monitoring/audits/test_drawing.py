import random
from collections import Counter

from app.monitoring.audits import service
from app.monitoring.audits.sampling import sample_decisions, shuffled
from tests.databases import one_database
from tests.monitoring.audits.people import items_of
from tests.monitoring.production.traffic import WIRE, P, send, sure
from tests.publishing.revisions.files import file_of, import_file, words

REWORDED = {"team": WIRE["team"] | {"instructions": "Who takes it?"}}


def numbers(audit):
    return sorted(int(key[1:]) for key in items_of(audit))


def test_every_order_of_a_draw_is_as_likely():
    orders = Counter(tuple(shuffled(range(5, 8), random.Random(seed))) for seed in range(3000))
    assert (len(orders), min(orders.values()) > 440) == (6, True)


def test_only_what_the_service_acted_on_is_put_before_people(gated):
    send(gated, sure(0.9, 5, 0) + sure(0.9, 5, 5, acted=False) + sure(0.5, 5, 10, acted=True) + sure(0.5, 5, 15))

    audit = gated.post(P + "/audits", {"size": 50})

    assert numbers(audit) == [0, 1, 2, 3, 4, 10, 11, 12, 13, 14]
    assert [audit[name] for name in ("of", "size", "sampled", "population")] == ["acted", 10, 20, 20]
    assert gated.get(f"/queues/{audit['queue_id']}")["waiting"] == 10
    assert "since the last audit" in gated.post(P + "/audits", {"size": 5}, 409)["detail"]


def test_the_size_is_the_number_of_items_however_few_are_acted_on(gated):
    send(gated, sure(0.9, 30, 0) + sure(0.5, 970, 30))
    audit = gated.post(P + "/audits", {"size": 20, "seed": 1})
    assert (len(numbers(audit)), numbers(audit)[-1] < 30, audit["sampled"] > 400) == (20, True, True)


def test_a_service_that_acted_on_nothing_can_still_be_audited_whole(gated):
    send(gated, sure(0.9, 8, acted=False))
    assert "handled none of the 8 decisions" in gated.post(P + "/audits", {"size": 5}, 409)["detail"]
    assert [gated.post(P + "/audits", {"size": 5, "of": "all"})["size"]] == [5]


def test_a_row_that_a_yes_cut_point_flagged_is_an_item_though_it_was_escalated(site):
    cut = {"target": 0.9, "threshold": 0.7, "precision": 0.95, "recall": 0.5, "flagged": 0.2, "n": 400}
    definitions = WIRE | {"urgent": {"type": "noul", "instructions": "Urgent?"}}
    import_file(site, file_of("team", definitions=definitions, yesAt={"urgent": [cut]}))
    sent = sure(0.5, 3)
    for decision, yes in zip(sent, (0.69, 0.7, 0.1), strict=True):
        decision["answers"] = decision["answers"] | {"urgent": {"noul": yes}}
    send(site, sent)

    assert numbers(site.post(P + "/audits", {"size": 3})) == [1]


def test_after_a_new_wording_the_population_is_what_asked_it_and_decisions_come_in_meanwhile(gated, monkeypatch):
    for start in (0, 1000, 2000):
        send(gated, sure(0.9, 1000, start))
    import_file(gated, file_of("team", definitions=REWORDED), force="true")
    send(gated, sure(0.9, 5, 3000) + sure(0.9, 1, 3005, revision=1))  # the last is a straggler

    def sample_as_a_decision_comes_in(*arguments):
        """The decision would time out if the project were locked already."""
        sample = sample_decisions(*arguments)
        send(gated, sure(0.9, 1, 4000))
        return sample

    monkeypatch.setattr(service, "sample_decisions", sample_as_a_decision_comes_in)
    audit = gated.post(P + "/audits", {"size": 50})

    assert (audit["population"], numbers(audit)) == (5, [3000, 3001, 3002, 3003, 3004])
    assert gated.get(P + "/decisions", id="d4000")["total"] == 1


@one_database
def test_the_pages_say_when_labelers_will_have_no_text(gated):
    send(gated, sure(0.9, 3, state="Some text."))
    assert "see only" not in words(gated.page(P + "/audits"))
    send(gated, sure(0.9, 4, 3))

    audit = gated.post(P + "/audits", {"size": 7})

    assert audit["without_text"] == 4
    assert "no text for 4 rows" in words(gated.page(P + "/audits"))
    assert "have no text" in words(gated.page(P + "/audit-plan"))
    gated.call("PUT", P + "/text-retention", 200, json={"text_days": 0})
    assert "never stores the text" in words(gated.page(P + "/audits"))
