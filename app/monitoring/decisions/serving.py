"""Which revision a decision counts under."""

from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import ChannelMove, MoveKind
from app.core.kit.errors import NotFound
from app.monitoring.decisions.reading import Logged, Unsound
from app.monitoring.decisions.wordings import reworded_in
from app.publishing.revisions.channels import ROLLOUT, find_revision
from app.publishing.revisions.pauses import listed_pauses
from jevboard.evals.applying import Rules
from jevboard.evals.contract import Document, measured_versions, source_of

_IN_FLIGHT = timedelta(minutes=10)  # after a move, a client may ask under one revision and decide under the next
_NEVER = datetime.max.replace(tzinfo=UTC)


class Served:
    """A project's revisions, and what each channel served when. Each is read once, when first needed."""

    def __init__(self, session: Session, project: Project) -> None:
        self._session, self._project = session, project
        self._rules: dict[int, Rules] = {}
        self._other_models: dict[tuple[int, str | None], bool] = {}
        self._moves: dict[str, tuple[list[datetime], list[int | None]]] = {}
        self._pauses: dict[str, tuple[list[datetime], list[datetime]]] = {}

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
        lately = self.lately(decision.channel, decision.at)
        if not lately or revision in lately:
            return False
        asked = source_of(self.rules(revision).document).questions if revision else decision.asked
        return not any(asks_its_wording(asked or {}, self.rules(number).document) for number in lately)

    def was_in_flight(self, decision: Logged) -> bool:
        """Say whether a decision was answered by the version of a revision that its channel had only just left."""
        left = self.lately(decision.channel, decision.at, _IN_FLIGHT)[1:]
        return any(self._was_measured_on(number, decision.model) for number in left)

    def was_paused(self, channel: str, at: datetime) -> bool:
        if channel not in self._pauses:
            pauses = self._session.scalars(listed_pauses(self._project.id, channel)).all()
            self._pauses[channel] = [each.created_at for each in pauses], [each.resumed_at or _NEVER for each in pauses]
        starts, ends = self._pauses[channel]
        return (begun := bisect_right(starts, at)) > 0 and at < ends[begun - 1]

    def lately(self, channel: str, at: datetime, within: timedelta = ROLLOUT) -> list[int]:
        """List the revisions that a channel served at a moment and shortly before, newest first."""
        moments, numbers = self._history(channel)
        first, last = bisect_right(moments, at - within), bisect_right(moments, at)
        return list(dict.fromkeys(filter(None, reversed(numbers[first : last + 1]))))

    def live(self, channel: str) -> int | None:
        return self._history(channel)[1][-1]

    def revision_for(self, decision: Logged) -> int | None:
        """Give the number of the revision that a decision counts under, or None.

        A log from before the channel's first revision is read under that revision. A span from then has none.
        A span names no revision, so in a changeover its wording and its version say which one it is still on.
        """
        if decision.revision is not None:
            return decision.revision
        moments, numbers = self._history(decision.channel)
        since = bisect_right(moments, decision.at)
        if decision.asked is None:
            return numbers[max(since, 1) if moments else 0]
        if numbers[since] and len(lately := self.lately(decision.channel, decision.at)) > 1:
            worded = [number for number in lately if asks_its_wording(decision.asked, self.rules(number).document)]
            if worded and self.is_another_model(worded[0], decision.model):
                return next((number for number in worded if self._was_measured_on(number, decision.model)), worded[0])
            return worded[0] if worded else numbers[since]
        return numbers[since]

    def _was_measured_on(self, number: int, model: str | None) -> bool:
        return bool(measured_versions(self.rules(number).document)) and not self.is_another_model(number, model)

    def _history(self, channel: str) -> tuple[list[datetime], list[int | None]]:
        """Give the times at which a channel moved, and what it served before the first move and after each."""
        if channel not in self._moves:
            query = select(ChannelMove.created_at, ChannelMove.revision, ChannelMove.action).order_by(ChannelMove.id)
            moves = self._session.execute(query.filter_by(project_id=self._project.id, channel=channel)).all()
            numbers = [None if action is MoveKind.REMOVE else number for _, number, action in moves]
            self._moves[channel] = [move[0] for move in moves], [None, *numbers]
        return self._moves[channel]


def asks_its_wording(asked: dict[str, Any], document: Document) -> bool:
    """Say whether a call asked a file's questions as the file words them."""
    source = source_of(document)
    return reworded_in(asked, source.questions, ordered=source.as_sent) is None
