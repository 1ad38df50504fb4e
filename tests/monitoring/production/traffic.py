"""Synthetic traffic for `tickets`, and a project with a revision to send it to."""

from datetime import UTC, datetime, timedelta

from tests.team import plausible, tickets

P = "/projects/desk"
TEAM = {"team": {"kind": "choice", "instructions": "Which team?", "options": {"billing": "money", "tech": "faults"}}}
WIRE = {"team": {"type": "choice", "instructions": "Which team?", "criteria": {"billing": "money", "tech": "faults"}}}


def decisions(count, start=1000, worse_by=0.0, questions=WIRE, **fields):
    """As Jev would answer these tickets in a run."""
    answer = plausible(worse_by)
    return [
        {"id": f"t{number}", "answers": answer(row["state"], questions)["answers"], "model": "jev-1.14.0"}
        | {"state": row["state"], "meta": row["meta"]}
        | fields
        for number, row in enumerate(tickets(count, start), start)
    ]


def outcomes(count, start=1000, questions=WIRE):
    rows = enumerate(tickets(count, start), start)
    return [{"id": f"t{number}", "labels": {qid: row["labels"][qid] for qid in questions}} for number, row in rows]


def sure(confidence, count=1, start=0, choice="tech", **fields):
    answers = {"team": {"choice": choice, "confidence": confidence}}
    return [{"id": f"d{number}", "answers": answers} | fields for number in range(start, start + count)]


def send(team, sent, **more):
    return team.post(P + "/decisions", {"decisions": sent} | more, 200)


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat()


def served(team, rows=400, **goal):
    """Revision 1, certified at 90% on `rows` tickets unless the goal says otherwise."""
    run = team.run(tickets(rows), TEAM)
    team.publish(run, **{"certify": 0.95, "resamples": 50} | goal)
    return run


def independent(team):
    """Lets the project's outcomes label its audits."""
    team.call("PATCH", P + "/production/settings", 200, json={"outcomes": "independent"})


def audited(team, start, size=200, worse_by=0.0, of="all", **fields):
    """Sends `size` decisions with independent outcomes, audits them, and gives the check."""
    independent(team)
    send(team, decisions(size, start, worse_by, **fields))
    team.post(P + "/outcomes", {"outcomes": outcomes(size, start)}, 200)
    audit = team.post(P + "/audits", {"size": size, "of": of, "seed": 1})
    finished = team.post(f"/queues/{audit['queue_id']}/finish")
    return team.get(f"/checks/{finished['check_id']}")
