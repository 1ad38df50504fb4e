"""Three cases, and a Jev that gets a chosen number of them right."""

TEAM = {"team": {"kind": "choice", "instructions": "Which team?", "options": {"billing": "money", "tech": "faults"}}}
THREE = [
    {"state": "Please REFUND me", "labels": {"team": "billing"}},
    {"state": "the app crashes", "labels": {"team": "tech"}},
    {"state": "I paid twice", "labels": {"team": "billing"}},
]
# The gold, a column that is neither, and predictions with two right.
BOTH = b"""text,team,vip,mine
Please REFUND me,billing,yes,billing
the app crashes,tech,no,tech
I paid twice,billing,no,tech
"""
# Right on every question of `tickets`, but for the mood "middle".
KEYWORDS = {
    "team": {"rules": [{"any": ["billing"], "then": "billing"}], "default": "tech"},
    "urgent": {"rules": [{"any": ["urgent"], "then": True}], "default": False},
    "mood": {"count": ["high"], "levels": ["low", "high"]},
}


def billing_if(*keywords):
    return {"team": {"rules": [{"any": list(keywords), "then": "billing"}], "default": "tech"}}


def write(site, questions, slug="desk", expect=201, **fields):
    return site.post(site.project(slug) + "/baselines", {"name": "keywords", "questions": questions} | fields, expect)


def run_three(site, right, slug="desk", **options):
    """Jev gets the first `right` of THREE right."""
    said = {
        row["state"]: row["labels"]["team"]
        if place < right
        else {"billing": "tech", "tech": "billing"}[row["labels"]["team"]]
        for place, row in enumerate(THREE)
    }
    site.jev.answer = lambda state, questions: {
        "answers": {"team": {"type": "choice", "choice": said[state], "confidence": 0.9}},
        "usage": {"input_tokens": 100},
    }
    return site.run(THREE, TEAM, slug, **options)


def imported(site, run, slug="desk"):
    """The same run again, from its cache, and so without its text."""
    cache = site.http.get(f"/api/v1/runs/{run['id']}/cache.jsonl").content
    return site.upload(site.project(slug) + "/runs/import", cache)
