"""Which revision a decision counts under."""

from bisect import bisect_right
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import ChannelMove, MoveKind
from app.core.kit.errors import NotFound
from app.monitoring.decisions.reading import Logged, Unsound
from app.publishing.revisions.channels import find_revision
from jevboard.evals.applying import Rules
from jevboard.evals.contract import Document, source_of

_ROLLOUT = timedelta(days=1)  # that services have to take up a new wording


class Served:
    """A project's revisions, and what each channel served when. Each is read once, when first needed."""

    def __init__(self, session: Session, project: Project) -> None:
        self._session, self._project = session, project
        self._rules: dict[int, Rules] = {}
        self._other_models: dict[tuple[int, str | None], bool] = {}
        self._moves: dict[str, tuple[list[datetime], list[int | None]]] = {}

    def rules(self, number: int) -> Rules:
        if number not in self._rules:
            try:
                self._rules[number] = Rules(find_revision(self._session, self._project, number).document)
            except NotFound as error:
                raise Unsound(error.detail) from None
        return self._rules[number]

    def is_another_model(self, number: int, model: str | None) -> bool:
        if (found := self._other_models.get((number, model))) is None:
            found = self._other_models[number, model] = self.rules(number).is_another_model(model)
        return found

    def asks_a_stale_wording(self, decision: Logged, revision: int | None) -> bool:
        """Say whether a decision asked no wording that its channel served in the day before it.

        A span gives its wording. Any other decision asked that of its `revision`.
        """
        moments, numbers = self._history(decision.channel)
        first, last = bisect_right(moments, decision.at - _ROLLOUT), bisect_right(moments, decision.at)
        lately = [number for number in numbers[first : last + 1] if number]
        if not lately or revision in lately:
            return False
        asked = source_of(self.rules(revision).document).questions if revision else decision.asked
        return not any(asks_its_wording(asked or {}, self.rules(number).document) for number in lately)

    def live(self, channel: str) -> int | None:
        return self._history(channel)[1][-1]

    def revision_for(self, decision: Logged) -> int | None:
        """Give the number of the revision that a decision counts under, or None.

        A log from before the channel's first revision is read under that revision. A span from then has none.
        """
        if decision.revision is not None:
            return decision.revision
        moments, numbers = self._history(decision.channel)
        since = bisect_right(moments, decision.at)
        return numbers[since if decision.asked is not None or not moments else max(since, 1)]

    def _history(self, channel: str) -> tuple[list[datetime], list[int | None]]:
        """Give the times at which a channel moved, and what it served before the first move and after each."""
        if channel not in self._moves:
            query = select(ChannelMove.created_at, ChannelMove.revision, ChannelMove.action).order_by(ChannelMove.id)
            moves = self._session.execute(query.filter_by(project_id=self._project.id, channel=channel)).all()
            numbers = [None if action is MoveKind.REMOVE else number for _, number, action in moves]
            self._moves[channel] = [move[0] for move in moves], [None, *numbers]
        return self._moves[channel]


def asks_its_wording(asked: dict[str, Any], document: Document) -> bool:
    """Say whether a call asked a file's questions as the file words them.

    Further questions beside the file's change no answer. An SDK may spell an absent part as null.
    """
    source = source_of(document)
    for qid, wanted in source.questions.items():
        given = asked.get(qid)
        if not isinstance(given, dict) or _stated(given) != _stated(wanted):
            return False
        if source.as_sent and wanted["type"] == "choice" and list(given["criteria"]) != list(wanted["criteria"]):
            return False
    return True


def _stated(question: dict[str, Any]) -> dict[str, Any]:
    stated = {part: value for part, value in question.items() if value is not None}
    if question.get("type") == "noul" and isinstance(criteria := stated.pop("criteria", None), dict):
        stated |= {f"criteria.{side}": value for side, value in criteria.items() if value is not None}
    return stated
