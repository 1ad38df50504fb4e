"""The app in this process, on a real database, with its background work done on request instead of by DBOS.

The fixture is the worker: it does a job when a route waits for it, and `site.work()` does all that is due.
It has no heartbeat, so pages say that no worker is alive.
"""

import gc
from collections import defaultdict
from contextlib import contextmanager
from threading import Lock
from unittest.mock import patch

import pytest
from argon2 import PasswordHasher
from argon2.profiles import CHEAPEST
from fastapi.testclient import TestClient

from app.access.accounts import passwords
from app.access.tokens.schemas import NewToken
from app.access.tokens.service import issue_token
from app.core.db.engine import engine, transaction
from app.core.jobs import queue, service, waiting
from app.core.jobs.fence import Interrupted
from app.core.jobs.registry import RECONCILERS, TASKS
from app.core.jobs.turns import Work
from app.core.kit.actors import COMMAND_LINE
from app.core.settings import Settings, configure, settings
from app.publishing.serving import service as serving
from app.server import features
from app.server.web.factory import create_app
from tests.markup import tight
from tests.team import Team, plausible


class Site(Team):
    def __init__(self, app, jev):
        self.app, self.jev = app, jev
        self.turns = defaultdict(Lock)
        self.http = self.client("admin")

    @contextmanager
    def running(self):
        """Start the app, and stand in for its worker whenever a route waits for a job."""
        look_at = waiting.look_at

        def work_and_look(job_id):
            self.take_turn(service.TASK, job_id)
            return look_at(job_id)

        with patch.object(waiting, "look_at", work_and_look), patch.object(queue, "waker", lambda: None), self.http:
            yield self
        engine().dispose()

    def token(self, role, project=None, name=None):
        with transaction() as session:
            return issue_token(session, COMMAND_LINE, NewToken(name=name or role, role=role, project=project))[1]

    def client(self, role=None, project=None):
        """A client with a new token of that role, or with none."""
        headers = {"Authorization": f"Bearer {self.token(role, project)}"} if role else {}
        return TestClient(self.app, headers=headers, follow_redirects=False)

    def page(self, path, expect=200, **params):
        response = self.http.get(path, params=params or None)
        assert response.status_code == expect, response.text
        return tight(response.text) if "html" in response.headers["content-type"] else response.text

    def set(self, **changes):
        configure(settings().model_copy(update=changes))

    def record_fetches(self):
        self.http.portal.call(serving.record_fetches)

    def work(self, rounds=200):
        """Reconcile, and do the jobs that are due, until there are none."""
        for _ in range(rounds):
            due = [job for reconciler in RECONCILERS for job in reconciler()]
            if not due:
                return
            for job in due:
                self.take_turn(job.task, job.subject)
        raise AssertionError(f"still due: {due}")

    def take_turn(self, task, subject):
        """As in the queue, a record has one turn at a time."""
        with self.turns[task, subject]:
            TASKS[task].work(subject)


@pytest.fixture(scope="session")
def app():
    features.register_tasks()
    passwords.hasher = PasswordHasher.from_parameters(CHEAPEST)  # real servers in tests keep the real cost
    made = create_app()
    gc.freeze()  # or every collection walks all that has been imported
    return made


_DIALECTS, _COMPILED = {}, {}


def reuse_compiled_statements():
    """Give this test's engine the statements that earlier tests compiled, which saves a fifth of its time."""
    made = engine()
    made.dialect = _DIALECTS.setdefault(made.dialect.name, made.dialect)  # it is part of a statement's key
    made.update_execution_options(compiled_cache=_COMPILED)


@pytest.fixture
def site(app, database, jev, names, monkeypatch):
    calling = {"TYPESAFE_AI_BASE_URL": jev.url, "JEV_API_KEY": "key-for-tests", "JEVBOARD_RATE_LIMIT": "5000"}
    for name, value in (database | calling).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(serving, "WRITE_EVERY", 3600)
    configure(Settings())
    reuse_compiled_statements()
    jev.answer = plausible()
    with Site(app, jev).running() as site:
        yield site


@pytest.fixture
def interrupted(monkeypatch):
    """Ends a job's turn whenever it has stored a cursor, so that it must resume from each. Holds those cursors."""
    save, cursors = Work.save, []

    def save_and_stop(work, cursor=None, **progress):
        save(work, cursor, **progress)
        if cursor:
            cursors.append(work.job.cursor)
            raise Interrupted

    monkeypatch.setattr(Work, "save", save_and_stop)
    return cursors
