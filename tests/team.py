"""The steps of the main job, through the API. They work on the app in this process and on a real server alike."""

import json
import random
import time

QUESTIONS = {
    "team": {"kind": "choice", "instructions": "Which team?", "options": {"billing": "money", "tech": "faults"}},
    "urgent": {"kind": "noul", "instructions": "Is it urgent?"},
    "mood": {"kind": "score", "instructions": "How do they feel?", "levels": ["low", "middle", "high"]},
}


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def tickets(count, start=0):
    """Rows for QUESTIONS. A state spells out its gold, so that `plausible` can be right as often as a test likes."""
    rows = []
    for number in range(start, start + count):
        chance = random.Random(number)
        team, mood = chance.choice(["billing", "tech"]), chance.choice(["low", "middle", "high"])
        urgent = chance.random() < 0.4
        labels = {"team": team, "urgent": urgent, "mood": mood}
        meta = {"source": chance.choice(["email", "chat"])}
        rows.append(
            {"state": f"ticket {number} {team} {'urgent' if urgent else 'calm'} {mood}", "labels": labels, "meta": meta}
        )
    return rows


def plausible(worse_by=0.0):
    """A JevServer `answer` for `tickets`: right as often as it is confident, less `worse_by`."""

    def one(state, qid, question):
        _, _, team, urgency, mood = state.split()
        chance = random.Random(f"{state} {qid} {question.get('instructions')}")
        confidence = round(1 - 0.5 * chance.random() ** 3, 2)
        right = chance.random() < confidence - worse_by
        if question["type"] == "noul":
            return {"type": "noul", "noul": confidence if (urgency == "urgent") == right else round(1 - confidence, 2)}
        options = list(question["criteria"])
        index = (options.index(team if question["type"] == "choice" else mood) + (not right)) % len(options)
        answer = {"choice": options[index]} if question["type"] == "choice" else {"score": index}
        return {"type": question["type"], "confidence": confidence} | answer

    return lambda state, questions: {
        "answers": {qid: one(state, qid, question) for qid, question in questions.items()},
        "usage": {"input_tokens": 100},
    }


def eventually(condition, seconds=60, every=0.05):
    """Wait for something to come true, and return it. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(every)
    return result


class Team:
    """Has `http`, an HTTP client with an admin's token. Paths are given without /api/v1."""

    def call(self, method, path, expect, **request):
        response = self.http.request(method, "/api/v1" + path, **request)
        assert response.status_code == expect, response.text
        return response.json() if response.content else None

    def get(self, path, expect=200, **params):
        return self.call("GET", path, expect, params=params)

    def post(self, path, body=None, expect=201):
        return self.call("POST", path, expect, json=body)

    def upload(self, path, content, filename="rows.jsonl", expect=201, **fields):
        return self.call("POST", path, expect, files={"file": (filename, content)}, data=fields)

    def project(self, slug="desk"):
        response = self.http.post("/api/v1/projects", json={"slug": slug})
        assert response.status_code in (201, 409), response.text
        return f"/projects/{slug}"

    def questions(self, questions=QUESTIONS, slug="desk", **config):
        return self.post(self.project(slug) + "/question-sets", {"questions": questions, **config})["id"]

    def dataset(self, rows, slug="desk", **fields):
        return self.upload(self.project(slug) + "/datasets", jsonl(rows), **fields)["id"]

    def start(self, rows, questions=QUESTIONS, slug="desk", **options):
        ids = {"dataset_id": self.dataset(rows, slug), "question_set_id": self.questions(questions, slug)}
        return self.post(f"/projects/{slug}/runs", ids | options)["id"]

    def finish(self, run_id, status="done"):
        self.work()
        eventually(lambda: self.get(f"/runs/{run_id}")["status"] not in ("queued", "running"), 180)
        run = self.get(f"/runs/{run_id}")
        assert run["status"] == status, run
        return run

    def run(self, rows, questions=QUESTIONS, slug="desk", **options):
        return self.finish(self.start(rows, questions, slug, **options))

    def publish(self, run, slug="desk", expect=201, **goal):
        return self.post(f"/projects/{slug}/thresholds", {"run_id": run["id"], "target_accuracy": 0.9} | goal, expect)

    def work(self):
        """A real server works by itself."""
