"""The whole loop under a gate for each group, on a real server with the real client."""

import pytest

from tests.databases import one_database
from tests.monitoring.production.test_end_to_end import client
from tests.monitoring.production.traffic import TEAM, P
from tests.receiver import LOOPBACK
from tests.signing_in import sign_in
from tests.team import eventually


def ticket(number):
    """A fifth are German. The state spells out the gold, which is always tech."""
    language = "de" if number % 5 == 0 else "en"
    return {"state": f"{language} {number}", "labels": {"team": "tech"}, "meta": {"language": language}}


def jev(state, _=None, *, fallen=False):
    """It is sure of two rows in three. On the others it is right in English, and wrong half the time in German."""
    language, number = state.split()[0], int(state.split()[1])
    sure = number % 3 > 0
    wrong = language == "de" and (number % 4 == 0 if sure and fallen else not sure and number % 2 == 0)
    answer = {"type": "choice", "choice": "billing" if wrong else "tech", "confidence": 0.99 if sure else 0.7}
    return {"model": "jev-1.14.0", "answers": {"team": answer}, "usage": {"input_tokens": 10}}


@pytest.mark.slow
@one_database
def test_one_group_falls_while_the_average_stays_fine_and_the_alert_names_it(live, page, receiver):
    def audit(numbers, size, *, fallen):
        for row in map(ticket, numbers):
            gates.log(gates.decide(jev(row["state"], fallen=fallen), meta=row["meta"]), state=row["state"])
        assert gates.flush(60)
        page.goto(f"{live.url}{P}/audits")
        page.locator("form:has(button:text('Draw')) input[name=size]").fill(str(size))
        page.get_by_label("That many for each group").check()
        page.get_by_role("button", name="Draw").click()
        drawn = live.get(P + "/audits")["items"][0]
        for item in live.get(f"/queues/{drawn['queue_id']}/items", limit=1000)["items"]:
            live.call("PUT", f"/queue-items/{item['id']}", 200, json={"labels": {"team": "tech"}})
        live.post(f"/queues/{drawn['queue_id']}/finish")
        page.goto(live.url + P)
        return live.get(f"/audits/{drawn['id']}")

    live.jev.answer = jev
    live.environment["JEVBOARD_WEBHOOK_ALLOW"] = LOOPBACK
    live.serve()
    live.publish(live.run(list(map(ticket, range(500))), TEAM), certify=0.95, by="meta.language")
    live.post(P + "/webhooks", {"url": receiver.url, "events": ["check.failed"]})
    sign_in(page, live, "editor")
    with client(live) as gates:
        unsure = [gates.decide(jev("en 3"), meta={"language": each}).reason for each in ("en", "de", "fr")]
        assert unsure == ["confident", "below_gate", "no_gate"]

        assert audit(range(1000, 1400), 40, fallen=False)["size"] == 80
        assert page.locator("#promise .badge").all_text_contents() == ["holds"] * 3

        assert audit(range(2000, 2900), 120, fallen=True)["accuracy"] > 0.95

    assert page.locator("#promise .badge").all_text_contents() == ["failing", "failing", "holds"]
    assert (
        page.locator("#promise .lead").inner_text().startswith("The promise of 90% right for language = de is failing")
    )
    told = eventually(lambda: receiver.requests)[0].json["data"]
    assert told["reasons"][0].startswith("The gate for language = de has fallen under its promise of 90.0% accuracy")
    assert live.get(P + "/production/report")["promises"][0].startswith("90% right for language = de: failing.")
    assert "gates.decide(reply, meta=meta)" in page.request.get(f"{live.url}{P}/thresholds?use=production").text()
