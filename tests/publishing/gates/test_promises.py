import json

from tests.evals.runs import in_languages
from tests.publishing.revisions.files import P, imported, served

BY = {"target_accuracy": 0.95, "certify": 0.95, "by": "meta.language"}
EN, DE = [("tech", 1.0, 400, 0), ("tech", 0.8, 398, 2)], [("tech", 1.0, 100, 0), ("tech", 0.8, 75, 25)]


def test_a_gate_for_each_group_is_recommended_and_published(site):
    run = imported(site, in_languages(en=EN, de=DE))

    [gate] = site.post(f"/runs/{run['id']}/recommendations", BY, 200)["gates"]
    revision = site.publish(run, **BY)

    assert [(each["name"], each["threshold"]) for each in gate["groups"]] == [
        ("language = en", 0.8),
        ("language = de", 1),
    ]
    assert [each["values"] for each in json.loads(served(site))["policy"]["groups"]] == [["en"], ["de"]]
    assert revision["goal"]["by"] == "meta.language"


def test_a_group_with_no_gate_takes_force_and_a_limit_that_cannot_be_kept_is_refused(site):
    run = imported(site, in_languages(en=EN, de=DE, fr=[("tech", 1.0, 10, 0)]))

    unkept = site.publish(run, expect=409, force=True, **BY, max_missed={"team": {"sales": 0.02}})
    unsafe = site.publish(run, expect=409, **BY)
    misspelled = site.publish(run, expect=422, **BY | {"by": "meta.langauge"})
    site.publish(run, force=True, **BY)

    assert "needs 149 rows that truly are sales" in unkept["detail"]
    assert "acts on confident rows whose meta.language is fr" in unsafe["detail"]
    assert "Did you mean 'meta.language'" in misspelled["detail"]
    assert site.get(f"{P}/thresholds")["total"] == 1
