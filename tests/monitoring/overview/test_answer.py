"""What the overview shows before anything is unfolded, and who is pointed to a webhook."""

import re

from sqlalchemy import update

from app.core.db.engine import transaction
from app.core.db.tables.webhooks import Webhook, WebhookStatus
from tests.databases import one_database
from tests.monitoring.alerts.test_health import drawn, labeled, promise_95
from tests.monitoring.production.traffic import P, send, sure
from tests.publishing.revisions.files import words
from tests.receiver import LOOPBACK
from tests.signing_in import member


def unfolded(site):
    """Give the words that show at first, having checked that they hold one next step and are few."""
    main = re.search(r"(?s)<main.*</main>", site.page(P))[0]
    main = re.sub(r"(?s)</summary>.*?</details>", "", main)
    shown = words(main.replace("<", " <"))
    assert len(shown.split()) <= 250
    assert (shown.count("Next step"), len(re.findall(r'class="(?:button )?primary"', main))) == (1, 1)
    assert main.count("<jev-chart") == 1
    return shown


@one_database
def test_it_answers_in_at_most_250_words_however_much_is_wrong(site):
    promise_95(site)
    labeled(site, drawn(site, 1, 60))
    assert all(each in unfolded(site) for each in ("The promise of 95% right is kept.", "100% handled", "Plan audits"))

    send(site, sure(0.9, 30, 100, model="jev-1.16.0", acted=True))
    labeled(site, site.post(P + "/audits", {"size": 30}))
    assert all(each in unfolded(site) for each in ("changed to jev-1.16.0", "Try on production"))

    labeled(site, drawn(site, 201, 40, model="jev-1.16.0", acted=True), every=2)
    drawn(site, 301, 10, model="jev-1.16.0", acted=True)
    site.call("POST", P + "/channels/production/pause", 200)
    shown = unfolded(site)
    assert all(each in shown for each in ("is failing", "Certify new gates", "no worker · 1 alert · 1 audit to label"))
    assert "Acknowledge" not in shown
    assert "Acknowledge" in site.page(P)


@one_database
def test_a_webhook_for_all_projects_counts_and_only_an_admin_of_them_all_is_sent_to_it(site, receiver):
    site.set(webhook_allow=LOOPBACK)
    promise_95(site)
    labeled(site, drawn(site, 1, 60))
    assert "No webhook is active" in site.page(P)
    for_all = site.post("/webhooks", {"url": receiver.url, "name": "Platform pager"})
    assert "No webhook is active" not in site.page(P)

    own = site.post(P + "/webhooks", {"url": receiver.url})
    with transaction() as session:
        session.execute(update(Webhook).values(status=WebhookStatus.DISABLED))
    limited = member(site, "ann@example.com", desk="admin"), site.client("admin", "desk")
    pages = [client.get(P).text for client in (site.http, *limited, site.client("editor"))]
    linked = [[int(each) for each in re.findall(r'href="/webhooks/(\d+)', page)] for page in pages]
    assert site.get(P + "/health")["next_step"]["url"].endswith(P + "#webhooks")
    assert 'id="webhooks"' in pages[0]
    assert linked == [[for_all["id"], own["id"]], [own["id"]], [own["id"]], []]
    assert ["Platform pager" in page for page in pages] == [True, False, False, False]
