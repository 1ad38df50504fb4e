"""Synthetic traffic whose figures can be worked by hand, and the steps of a candidate.

Ticket n is answered with a confidence of 1.0, 0.98 and so on down to 0.62 as n % 20 goes from 0 to 19, so each
confidence has 5% of the tickets. The live gate is at 0.8, and acts on 55%.
"""

from sqlalchemy import select

from app.core.db.engine import transaction
from app.core.db.tables.queues import Queue, QueueItem
from app.runs.queues.items import cast
from app.runs.queues.subjects import subjects_of
from tests.monitoring.production.traffic import TEAM, WIRE, P, independent, send
from tests.publishing.revisions.files import file_of, import_file

REWORDED = {"team": TEAM["team"] | {"instructions": "Who should take this?"}}
GOAL = {"target_accuracy": 0.9, "certify": 0.95, "resamples": 20}


def number_of(state):
    return int(state.split()[1])


def gold(number):
    return "tech" if number // 20 % 2 else "billing"


def answer(number, confidence=None, wrong=False):
    confidence = round(1 - number % 20 * 0.02, 2) if confidence is None else confidence
    return {"type": "choice", "choice": gold(number + 20 * wrong), "confidence": confidence}


def answering(how=answer):
    return lambda state, _: {"answers": {"team": how(number_of(state))}, "usage": {"input_tokens": 100}}


def go_live(team, **more):
    team.jev.answer = answering()
    provenance = {"answeredBy": ["jev-1.14.0"], "goal": GOAL}
    provenance["gates"] = {
        "team": {"rows": 400, "covered": 220, "target": 0.9, "certified": 0.95, "provisional": False}
    }
    import_file(team, file_of("team", definitions=WIRE, provenance=provenance, **more))


def log(team, numbers, how=answer, prefix="t", **fields):
    sent = [
        {"id": f"{prefix}{n}", "state": f"ticket {n} ", "answers": {"team": how(n)}, "model": "jev-1.14.0"}
        | {"meta": {"tier": "gold" if n // 40 % 2 else "free"}}
        | fields
        for n in numbers
    ]
    send(team, sent)


def outcomes(numbers, prefix="t"):
    return [{"id": f"{prefix}{n}", "labels": {"team": gold(n)}} for n in numbers]


def audit(team, numbers=range(200), how=answer, of="acted", labeled=None, drawing=None, **fields):
    """Log these tickets, and label all that the audit puts before people. Give what finishing it answered."""
    independent(team)
    log(team, numbers, how, **fields)
    team.post(P + "/outcomes", {"outcomes": outcomes(labeled or numbers)}, 200)
    drawn = team.post(P + "/audits", {"size": 1000, "of": of} | (drawing or {}))
    return team.post(f"/queues/{drawn['queue_id']}/finish")


def start(team, questions=None, **new):
    """Start a candidate, and give it once the worker has done what it can."""
    if questions:
        new["question_set_id"] = team.questions(questions)
    started = team.post(P + "/candidates", new)
    team.work()
    return team.get(f"/candidates/{started['id']}")


def label(candidate, truth=gold, only=slice(None), skipping=0, unreadable=()):
    """Label a candidate's queue without a request for each item. Give the numbers of all its tickets."""
    with transaction() as session:
        items = session.scalars(
            select(QueueItem).filter_by(queue_id=candidate["queue_id"]).order_by(QueueItem.id)
        ).all()
        states = [each.state for each in subjects_of(session, session.get_one(Queue, candidate["queue_id"]), items)]
        numbers = [number_of(state) if isinstance(state, str) else int(state["decision id"][1:]) for state in states]
        for place, (item, number) in enumerate(list(zip(items, numbers, strict=True))[only]):
            vote = (
                {"labels": None, "skip": "Hard."}
                if place < skipping or number in unreadable
                else {"labels": {"team": truth(number)}, "skip": None}
            )
            cast(item, {"who": "user:0", "name": "A labeler"} | vote)
    return numbers


def finish(team, candidate, **how):
    team.post(f"/queues/{candidate['queue_id']}/finish", how or None)
    return team.get(f"/candidates/{candidate['id']}")


def ready(team, questions=None, **new):
    candidate = start(team, questions, **new)
    if candidate["status"] == "ready":
        return candidate
    label(candidate)
    return finish(team, candidate)


def publish(team, run_id, expect=201, **goal):
    return team.post(P + "/thresholds", {"run_id": run_id} | GOAL | goal, expect)


def threshold_of(team, run_id, **goal):
    [gate] = team.post(f"/runs/{run_id}/recommendations", GOAL | goal, 200)["gates"]
    return gate["threshold"]
