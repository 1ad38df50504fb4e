"""Working a queue through the API, as one person. The labels are read off the synthetic tickets' own text."""

from tests.team import Team, tickets


def texts(count):
    return [row | {"labels": {}} for row in tickets(count)]


def position(item):
    return int(item["state"].split()[1])


def gold(item):
    _, _, team, urgency, mood = item["state"].split()
    return {"team": team, "urgent": urgency == "urgent", "mood": mood}


def new_queue(team, rows=30, size=10, **options):
    run = team.run(texts(rows), unlabeled=True)
    return team.post("/projects/desk/queues", {"run_id": run["id"], "size": size, "seed": 1} | options)


class Person(Team):
    def __init__(self, http, queue):
        self.http, self.path = http, f"/queues/{queue['id']}"

    def next(self, **body):
        response = self.http.post(f"/api/v1{self.path}/next", json=body or None)
        assert response.status_code in (200, 204), response.text
        return response.json() if response.content else None

    def say(self, item, expect=200, **vote):
        return self.call("PUT", f"/queue-items/{item['id']}", expect, json=vote or {"labels": gold(item)})

    def label_all(self):
        return [self.say(item) for item in iter(self.next, None)]
