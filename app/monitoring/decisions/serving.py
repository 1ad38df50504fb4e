"""Which revision a decision counts under."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import Any

from sqlalchemy import Executable, bindparam, select
from sqlalchemy.orm import Session

from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import ChannelMove, MoveKind, Pause, Revision
from app.monitoring.decisions.reading import Logged, Unsound
from app.monitoring.decisions.wordings import reworded_in
from app.publishing.revisions.channels import ROLLOUT, no_revision
from jevboard.evals.applying import Rules
from jevboard.evals.contract import Document, measured_versions, source_of

_IN_FLIGHT = timedelta(minutes=10)  # after a move, a client may ask under one revision and decide under the next
_NEVER = datetime.max.replace(tzinfo=UTC)
# These are built once, since that takes longer than running them, and every batch runs them.
OF_CHANNEL: dict[str, Any] = {"project_id": bindparam("project_id"), "channel": bindparam("channel")}
_FILE = select(Revision.content).filter_by(project_id=bindparam("project_id"), number=bindparam("number"))
_PAUSES = select(Pause.created_at, Pause.resumed_at).filter_by(**OF_CHANNEL).order_by(Pause.id)
_MOVES = select(ChannelMove.created_at, ChannelMove.revision, ChannelMove.action).filter_by(**OF_CHANNEL)
_MOVES = _MOVES.order_by(ChannelMove.id)


class Served:
    """A project's revisions, and what each channel served when. Each is read once, when first needed."""

    def __init__(self, session: Session, project: Project) -> None:
        self._session, self._project = session, project
        self.rules, self._moves, self._pauses = (
            cache(self._read_rules),
            cache(self._read_moves),
            cache(self._read_pauses),
        )
        self.is_another_model = cache(lambda number, model: self.rules(number).is_another_model(model))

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
        starts, ends = self._pauses(channel)
        return (begun := bisect_right(starts, at)) > 0 and at < ends[begun - 1]

    def lately(self, channel: str, at: datetime, within: timedelta = ROLLOUT) -> list[int]:
        """List the revisions that a channel served at a moment and shortly before, newest first."""
        moments, numbers = self._moves(channel)
        first, last = bisect_right(moments, at - within), bisect_right(moments, at)
        return list(dict.fromkeys(filter(None, reversed(numbers[first : last + 1]))))

    def live(self, channel: str) -> int | None:
        return self._moves(channel)[1][-1]

    def revision_for(self, decision: Logged) -> int | None:
        """Give the number of the revision that a decision counts under, or None.

        A log from before the channel's first revision is read under that revision. A span from then has none.
        A span names no revision, so in a changeover its wording and its version say which one it is still on.
        """
        if decision.revision is not None:
            return decision.revision
        moments, numbers = self._moves(decision.channel)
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

    def _read_rules(self, number: int) -> Rules:
        if not (found := self._rows(_FILE, number=number)):
            raise Unsound(no_revision(number).detail)
        return _rules_of(found[0].content)

    def _read_moves(self, channel: str) -> tuple[list[datetime], list[int | None]]:
        """Give the times at which a channel moved, and what it served before the first move and after each."""
        moves = self._rows(_MOVES, channel=channel)
        numbers = [None if action is MoveKind.REMOVE else number for _, number, action in moves]
        return [move.created_at for move in moves], [None, *numbers]

    def _read_pauses(self, channel: str) -> tuple[list[datetime], list[datetime]]:
        """Give the times at which a channel's pauses began, and those at which they ended."""
        pauses = self._rows(_PAUSES, channel=channel)
        return [each.created_at for each in pauses], [each.resumed_at or _NEVER for each in pauses]

    def _rows(self, query: Executable, **given: object) -> Sequence[Any]:
        return self._session.connection().execute(query, {"project_id": self._project.id} | given).all()


@lru_cache(maxsize=32)
def _rules_of(content: bytes) -> Rules:
    return Rules(json.loads(content))


def asks_its_wording(asked: dict[str, Any], document: Document) -> bool:
    """Say whether a call asked a file's questions as the file words them."""
    source = source_of(document)
    return reworded_in(asked, source.questions, ordered=source.as_sent) is None
