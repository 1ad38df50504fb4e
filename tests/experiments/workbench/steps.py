"""Synthetic tickets, and a Jev whose mistakes follow from the wording."""

from tests.team import QUESTIONS, tickets

TEAM = QUESTIONS["team"] | {"options": {"billing": "money", "tech": "faults", "sales": "offers"}}
ASKED = {"team": TEAM, "urgent": QUESTIONS["urgent"]}
MIX_UP = {"question": "team", "gold": "billing", "predicted": "tech"}
BETTER = MIX_UP | {"descriptions": {"billing": "money and refunds"}}


def rows(count, start=0):
    """The teams take turns."""
    made = tickets(count, start)
    return [
        {
            "state": f"ticket {number}",
            "labels": {"team": list(TEAM["options"])[number % 3], "urgent": row["labels"]["urgent"]},
        }
        for number, row in enumerate(made, start)
    ]


def answer(state, questions):
    """One billing row in five is taken for tech, until the wording has "refunds". That takes one tech row in 50."""
    number = int(state.split()[1])

    def one(question):
        if question["type"] == "noul":
            return {"type": "noul", "noul": 0.3}
        right = list(TEAM["options"])[number % 3]
        said = {"billing": "tech"}.get(right, right) if number % 15 == 0 else right
        if "refunds" in str(question):
            said = "billing" if number % 150 == 1 else right
        said = said if said in question["criteria"] else next(iter(question["criteria"]))
        return {"type": "choice", "choice": said, "confidence": 0.7 if said != right or number % 2 else 0.9}

    return {"answers": {qid: one(question) for qid, question in questions.items()}, "usage": {"input_tokens": 100}}


def first_run(site, count=300):
    site.jev.answer = answer
    return site.run(rows(count), ASKED, model="jev-1.14.0")


def reworded_run(site, run, description="money and refunds"):
    asked = site.questions(ASKED | {"team": TEAM | {"options": TEAM["options"] | {"billing": description}}})
    return site.finish(site.post(f"/runs/{run['id']}/repeat", {"question_set_id": asked})["id"])


def board(site, run, **terms):
    return site.get("/projects/desk/leaderboard", dataset_id=run["dataset_id"], **terms)
