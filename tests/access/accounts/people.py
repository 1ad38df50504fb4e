import threading
from concurrent.futures import ThreadPoolExecutor

from fastapi.testclient import TestClient


def caller(client):
    response = client.get("/api/v1/account")
    return (response.json()["name"], response.json()["role"]) if response.status_code == 200 else None


def attempt(client, email, password):
    return client.post("/sign-in", data={"email": email, "password": password}).status_code


def browser_at(site, address):
    return TestClient(site.app, client=(address, 50000), follow_redirects=False)


def at_once(function, argument_lists):
    start = threading.Barrier(len(argument_lists))

    def call(arguments):
        start.wait()
        return function(*arguments)

    with ThreadPoolExecutor(len(argument_lists)) as pool:
        return list(pool.map(call, argument_lists))
