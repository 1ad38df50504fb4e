"""A project with every kind of record, made through the API. All data is synthetic."""

import json

from tests.jev_server import Response
from tests.monitoring.decisions.spans import export, span
from tests.signing_in import add_user
from tests.team import eventually, jsonl, plausible, tickets


def marked_questions(mark):
    return {
        f"team{mark}": {"kind": "choice", "instructions": mark, "options": {f"billing{mark}": mark, "tech": "faults"}},
        f"urgent{mark}": {"kind": "noul", "instructions": f"Urgent? {mark}"},
        "mood": {"kind": "score", "instructions": "How do they feel?", "levels": ["low", "middle", f"high{mark}"]},
    }


def marked_rows(mark, count, start=0):
    rows = []
    for row in tickets(count, start):
        team, urgent, mood = row["labels"].values()
        labels = {
            f"team{mark}": team + mark * (team == "billing"),
            f"urgent{mark}": urgent,
            "mood": mood + mark * (mood == "high"),
        }
        meta = {f"source{mark}": row["meta"]["source"] + mark}
        rows.append({"state": {"text": row["state"], mark: mark}, "labels": labels, "meta": meta})
    return rows


def answering(mark, worse_by=0.0):
    """`plausible`, for the marked rows and questions."""

    def answer(state, questions):
        plain = {
            qid: question | {"criteria": [option.removesuffix(mark) for option in question.get("criteria", ())]}
            for qid, question in questions.items()
        }
        body = plausible(worse_by)(state["text"], plain)
        for one in body["answers"].values():
            if one.get("choice") == "billing":
                one["choice"] += mark
        return body

    return answer


def log_and_audit(team, path, mark):
    """Two audits, of which the first is finished. Gives its id."""
    rows, asked = marked_rows(mark, 46, 5000), team.get(path + "/thresholds.json")["definitions"]
    sent = [
        {"id": f"{number}{mark}", "state": row["state"], "meta": row["meta"], "model": "jev-1.14.0", "acted": True}
        | {"answers": answering(mark)(row["state"], asked)["answers"]}
        for number, row in enumerate(rows)
    ]
    outcomes = [{"id": one["id"], "labels": row["labels"]} for one, row in zip(sent, rows, strict=True)]
    team.post(path + "/decisions", {"decisions": sent[:40], "dropped": 2}, 200)
    team.call("PATCH", path + "/production/settings", 200, json={"outcomes": "independent"})
    team.post(path + "/outcomes", {"outcomes": outcomes[:40]}, 200)
    audit = team.post(path + "/audits", {"size": 40, "seed": 1})
    team.post(f"/queues/{audit['queue_id']}/finish")
    team.post(path + "/decisions", {"decisions": sent[40:]}, 200)
    team.post(path + "/audits", {"size": 3, "seed": 1})
    unpublished = span(1, asked, reply={"answers": sent[0]["answers"]}, state=rows[0]["state"])
    assert export(team, unpublished, to=f"/api/v1{path}/otlp/v1/traces?channel=unpublished").status_code == 200
    team.call("PUT", path + "/audit-plan", 200, json={"size": 100, "cron": "0 9 29 2 *", "by_group": True})
    team.call("PATCH", path + "/production/settings", 200, json={"retention_days": 36_500, "escalation_cost": 2})
    return audit["id"]


def fill(team, receiver, slug="desk", mark="", rows=220):
    """`mark` goes into every field that a user can write. Returns a value for each path parameter of the routes."""
    jev, path, qid = team.jev, f"/projects/{slug}", f"team{mark}"
    ids = {"slug": slug, "position": 1, "name": "production", "revision": 1, "number": 1, "purpose": "invitation"}
    team.post("/projects", {"slug": slug, "name": f"Desk {mark}"})
    ids["webhook_id"] = team.post(path + "/webhooks", {"url": receiver.url, "name": f"Hook {mark}"})["id"]
    asked = ids["question_set_id"] = team.questions(marked_questions(mark), slug, name=f"Asks {mark}")
    labeled = marked_rows(mark, rows)
    dataset = team.upload(path + "/datasets", jsonl(labeled), f"rows {mark}.jsonl", name=f"Rows {mark}")["id"]
    ids["dataset_id"] = dataset
    ids["erasure_id"] = team.post(path + "/erasures", {"text": "in no row"})["id"]
    team.work()
    eventually(lambda: team.get(f"/erasures/{ids['erasure_id']}")["status"] == "done")
    rules = {qid: {"rules": [{"any": ["1", mark or "2"], "then": "tech"}], "default": f"billing{mark}"}}
    rules |= {f"urgent{mark}": {"rules": [], "default": False}, "mood": {"rules": [], "default": "low"}}
    team.upload(path + "/baselines/import", jsonl(labeled[:20]), name=f"Ours {mark}")
    ids["baseline_id"] = team.post(path + "/baselines", {"name": f"Rules {mark}", "questions": rules})["id"]

    jev.answer, jev.version = answering(mark), "jev-1.14.0"
    jev.fault = lambda call: call.state == labeled[7]["state"] and Response(400, {"detail": f"A bad state {mark}"})
    new_run = {"dataset_id": dataset, "question_set_id": asked, "name": f"Run {mark}", "model": f"jev-latest{mark}"}
    first = team.finish(team.post(path + "/runs", new_run)["id"])
    miss = team.get(f"/runs/{first['id']}/rows", question=qid, outcome="wrong")["items"][0]
    row = f"/runs/{first['id']}/rows/{miss['position']}"
    team.call("PUT", row + "/note", 200, json={"question": qid, "kind": "label_noise", "note": f"Odd {mark}"})
    change = {"question": qid, "label": miss["questions"][qid]["predicted"], "reason": f"Reread {mark}"}
    run = team.finish(team.post(row + "/label", change)["id"])
    ids |= {"run_id": run["id"], "a": first["id"], "position": miss["position"]}
    ids["correction_id"] = team.get(f"/datasets/{dataset}/corrections")["items"][0]["id"]
    cache = team.http.get(f"/api/v1/runs/{run['id']}/cache.jsonl").content
    team.upload(path + "/runs/import", cache, f"cache {mark}.jsonl")

    team.publish(run, slug, target_accuracy=0.85, yes_precision=[0.8], note=f"First {mark}")
    served = team.http.get(f"/api/v1{path}/thresholds.json").content
    team.upload(path + "/thresholds/import", served, "thresholds.json", channel="staging", note=f"Copy {mark}")
    team.post(path + "/channels/staging/pause", {"note": f"Wait {mark}"}, 200)
    monitor = {"dataset_id": dataset, "cron": "0 9 29 2 *", "name": f"Watch {mark}"}
    ids["monitor_id"] = team.post(path + "/monitors", monitor)["id"]
    jev.answer, jev.version = answering(mark, worse_by=0.3), f"jev-1.16.0{mark}"
    tick = team.http.post(f"/api/v1/monitors/{ids['monitor_id']}/run").json()["run_id"]
    ids["b"] = team.finish(tick)["id"]
    ids["alert_id"] = eventually(lambda: team.get(path + "/alerts")["items"])[0]["id"]
    ids["check_id"] = team.get(path + "/checks")["items"][0]["id"]
    ids["event_id"] = team.get(path + "/events")["items"][0]["id"]
    ids["delivery_id"] = team.get(f"/webhooks/{ids['webhook_id']}/deliveries")["items"][0]["id"]
    team.finish(team.post(path + "/runs", new_run | {"fresh": True, "max_cost": 0.00005})["id"], "paused")

    queue = {"run_id": first["id"], "size": 6, "seed": 1, "name": f"Queue {mark}", "blind": False, "second_review": 1}
    ids["queue_id"] = team.post(path + "/queues", queue)["id"]
    for vote in ({"skip": f"Unclear {mark}"}, {"labels": labeled[0]["labels"]}):
        ids["item_id"] = team.post(f"/queues/{ids['queue_id']}/next", expect=200)["id"]
        team.call("PUT", f"/queue-items/{ids['item_id']}", 200, json=vote)

    mix_up = {"question": qid, "gold": f"billing{mark}", "predicted": "tech", "others": 2}
    trial = team.post(f"/runs/{run['id']}/trials", mix_up | {"descriptions": {"tech": f"Bugs {mark}"}})
    ids["trial_id"] = trial["id"]
    team.finish(trial["run_id"])
    team.call("PATCH", f"/question-sets/{asked}", 200, json={"note": f"First try {mark}"})
    team.post(f"/datasets/{dataset}/seal", {"share": 0.5})
    # A seal is drawn at random, and a later run must still ask the row that was rejected.
    while not team.post(path + "/runs/estimate", new_run | {"model": "jev-1.14.0"}, 200)["calls"]:
        team.call("DELETE", f"/datasets/{dataset}/seal", 204)
        team.post(f"/datasets/{dataset}/seal", {"share": 0.5})
    opening = team.post(f"/datasets/{dataset}/openings", {"run_id": run["id"]})
    ids["opening_id"] = opening["id"]
    team.finish(opening["run_id"])
    ids["audit_id"] = log_and_audit(team, path, mark)
    candidate = team.post(path + "/candidates", {"model": f"jev-latest{mark}", "coverage": 0.9})
    ids["candidate_id"] = team.finish(candidate["asking"]["id"]) and candidate["id"]
    eventually(lambda: team.get(f"/candidates/{candidate['id']}")["status"] == "ready")

    staged = team.http.post(f"{path}/datasets/new", files={"file": (f"{mark}.jsonl", jsonl(labeled[:5]))})
    ids["upload_id"] = int(staged.headers["location"].rpartition("/")[2].partition("?")[0])
    staged = team.http.post(f"/datasets/{dataset}/merge", files={"file": (f"{mark}.jsonl", jsonl(labeled))})
    ids["merge_id"] = int(staged.headers["location"].rpartition("/")[2])
    staged = team.http.post(f"{path}/baselines/import", files={"file": (f"{mark}.jsonl", jsonl(labeled[:5]))})
    ids["predictions_id"] = int(staged.headers["location"].split("/")[-2])
    file = json.dumps({"projects": {slug: {"goal": {"target_accuracy": 0.9}, "webhooks": [{"url": "${HOOK}"}]}}})
    team.post("/config/apply", {"file": file, "variables": {"HOOK": receiver.url}}, 200)
    ids["token_id"] = team.post("/tokens", {"name": f"SDK {mark}", "role": "reader", "project": slug})["id"]
    ids["link_id"] = team.post("/invitations", {"email": f"invited-to-{slug}@example.com", "role": "viewer"})["id"]
    member = add_user(team, "viewer", f"member-of-{slug}@example.com")
    ids["user_id"] = next(user["id"] for user in team.get("/users")["items"] if user["email"] == member)
    team.call("PATCH", f"/users/{ids['user_id']}", 200, json={"projects": {slug: "editor"}})
    ids["entry_id"] = team.get("/audit")["items"][0]["id"]
    ids["job_id"] = team.get(path + "/jobs")["items"][-1]["id"]
    assert json.loads(served)["composite"]
    return ids
