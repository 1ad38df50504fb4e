from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import httpx

from tests.runs.queues.steps import Person, gold, new_queue
from tests.team import eventually

SIZE = 96


def answered(request, *arguments):
    """Send it until the server answers, as the labeling page does."""

    def attempt():
        with suppress(httpx.TransportError):
            return [request(*arguments)]

    return eventually(attempt, 180, every=0.25)[0]


def test_eight_labelers_and_a_kill_label_every_item_once_and_lose_nothing(live):
    server = live.serve()
    queue = new_queue(live, rows=SIZE + 20, size=SIZE)
    secrets = {name: live.post("/tokens", {"name": name, "role": "labeler"})["token"] for name in "abcdefgh"}
    handed, saved, all_holding = [], [], Barrier(8)

    def label(name):
        headers = {"Authorization": f"Bearer {secrets[name]}"}
        with httpx.Client(base_url=live.url, headers=headers, timeout=120) as http:
            person = Person(http, queue)
            person.next()
            all_holding.wait(120)
            while item := answered(person.next):
                handed.append(item["id"])
                answered(person.say, item)
                saved.append((item["id"], f"{name} (token)", gold(item)))

    with ThreadPoolExecutor(8) as pool:
        working = [pool.submit(label, name) for name in secrets]
        eventually(lambda: len(saved) >= SIZE // 3, 180, every=0.005)
        live.kill(server)
        assert len(saved) < SIZE
        live.serve("--no-worker")
        for one in working:
            one.result()

    assert len(handed) == len(set(handed)) == SIZE
    assert len({name for _, name, _ in saved}) == 8
    stored = live.get(f"/queues/{queue['id']}/items", limit=SIZE)["items"]
    assert [(item["id"], vote["name"], vote["labels"]) for item in stored for vote in item["votes"]] == sorted(saved)
    finished = live.post(f"/queues/{queue['id']}/finish")
    assert (finished["labeled"], finished["version"]) == (SIZE, 2)
