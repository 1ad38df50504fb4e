"""A project in which one synthetic person's words are everywhere that words can be."""

from tests.jev_server import Response
from tests.team import jsonl, plausible, tickets

NAME = "quetzalcoatl"
ADDRESS = f"{NAME}@example.com"
WORDS = "xylophonist"  # they are in the person's rows, and are not what is looked for
ANSWERS = {"team": {"type": "choice", "choice": "tech", "confidence": 0.99}}


def their_rows(count):
    """The person's are at positions 3, 4 and 5. The last has the name in its meta alone."""
    rows = tickets(count)
    for at in (3, 4, 5):
        rows[at]["state"] = rows[at]["state"].replace("ticket", f"{WORDS}-{NAME.title() * (at < 5)}")
        rows[at]["meta"] |= {"customer": ADDRESS, "phone": f"{WORDS}{at}"}
    return rows


def spread(team, count=220):
    """Gives the ids of what it made."""
    rows = their_rows(count)

    def echoing(state, questions):
        body = plausible()(state, questions)
        return body | {
            "answers": {qid: one | ({"why": state} if WORDS in state else {}) for qid, one in body["answers"].items()}
        }

    team.jev.answer = echoing
    team.jev.fault = lambda call: call.state == rows[4]["state"] and Response(400, {"detail": f"Bad: {call.state}"})
    run = team.run(rows)
    dataset, path = run["dataset_id"], f"/runs/{run['id']}"
    team.publish(run, target_accuracy=0.8)
    team.get(path + "/report", slice="meta.customer")
    for at, note in ((3, f"They say {WORDS}"), (9, f"Like the one from {ADDRESS}")):
        team.call("PUT", f"{path}/rows/{at}/note", 200, json={"question": "team", "kind": "label_noise", "note": note})
    other = "tech" if rows[3]["labels"]["team"] == "billing" else "billing"
    team.finish(
        team.post(path + "/rows/3/label", {"question": "team", "label": other, "reason": f"Said {ADDRESS}"})["id"]
    )
    team.call("DELETE", f"/datasets/{dataset}/rows/5", 200)
    imported = team.upload("/projects/desk/runs/import", team.http.get(f"/api/v1{path}/cache.jsonl").content)["id"]
    queue = team.post("/projects/desk/queues", {"run_id": run["id"], "size": count - 1, "name": f"For {NAME}"})["id"]
    item = team.post(f"/queues/{queue}/next", expect=200)["id"]
    team.call("PUT", f"/queue-items/{item}", 200, json={"skip": f"Ask {ADDRESS}"})
    pasted = f"# As {NAME} asked\nquestions:\n  late: {{kind: noul, instructions: Is it late}}\n"
    team.upload("/projects/desk/question-sets/import", pasted.encode(), "questions.yaml")
    team.http.post("/projects/desk/datasets/new", files={"file": ("waiting.jsonl", jsonl(rows[:5]))})
    misfit = jsonl([rows[3] | {"labels": {"team": ADDRESS}}])
    assert ADDRESS in str(team.upload(f"/datasets/{dataset}/rows", misfit, expect=422))
    decisions = [
        {"id": "in the state", "answers": ANSWERS, "state": {"from": ADDRESS, "body": WORDS}},
        {"id": f"of {ADDRESS}", "answers": ANSWERS, "meta": {"customer": ADDRESS, "phone": WORDS}},
        {"id": "another's", "answers": ANSWERS, "state": "It stays.", "meta": {"customer": "kim@example.com"}},
    ]
    assert team.post("/projects/desk/decisions", {"decisions": decisions}, 200)["accepted"] == 3
    audit = team.post("/projects/desk/audits", {"size": 3, "of": "all"})
    return {
        "audit_id": audit["id"],
        "audit_queue": audit["queue_id"],
        "slug": "desk",
        "dataset_id": dataset,
        "run_id": run["id"],
        "a": run["id"],
        "b": imported,
        "queue_id": queue,
        "item_id": item,
        "question_set_id": run["question_set_id"],
        "position": 3,
        "revision": 1,
        "number": 1,
        "name": "production",
    }
