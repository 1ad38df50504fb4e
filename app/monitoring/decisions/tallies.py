"""Counts of decisions, as a day keeps them and as pages add them up."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from typing import Any, Self

from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.orm import Session

from app.core.db.tables.decisions import DailyTraffic
from jevboard.evals.applying import Reason

BINS = 20
MOST_OPTIONS = 300  # of one question in one day, where a file has no definitions to limit them
_COUNTERS = "reasons", "disagreements", "lost_spans", "acted_in", "contradicted_in"
_TOTALS = "disagreed", "reworded", "outcomes", "dropped", "agreed", "contradicted", "acted_contradicted"
# These are built once, since that takes longer than running them, and every batch runs them.
_THE_DAY = [column == bindparam(f"its_{column.name}") for column in DailyTraffic.__table__.primary_key]
_READ_DAY, _UPDATE_DAY = select(DailyTraffic.counts).where(*_THE_DAY), update(DailyTraffic).where(*_THE_DAY)

DayKey = tuple[date, str, int, str]  # the day, the channel, the revision or 0, and the model or ""


@lru_cache(maxsize=4096)
def bin_of(confidence: float) -> int:
    """Give a confidence's bin. A bin includes its lower edge, and the last includes 1."""
    return min(int(confidence * BINS), BINS - 1)


@dataclass
class Tally:
    """The counts of some decisions.

    `disagreed` counts those where the caller did other than the revision says, and `disagreements` has them by the
    revision's reason. `dropped` counts what was lost on the way, and `lost_spans` has the spans among that by cause.
    `acted_in` has the acted decisions by their `group`, and `contradicted_in` those that an outcome contradicts.
    """

    reasons: Counter[str] = field(default_factory=Counter)
    disagreements: Counter[str] = field(default_factory=Counter)
    lost_spans: Counter[str] = field(default_factory=Counter)
    acted_in: Counter[str] = field(default_factory=Counter)
    contradicted_in: Counter[str] = field(default_factory=Counter)
    confidences: list[int] = field(default_factory=lambda: [0] * BINS)
    options: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    disagreed: int = 0
    reworded: int = 0
    outcomes: int = 0
    dropped: int = 0
    agreed: int = 0
    contradicted: int = 0
    acted_contradicted: int = 0

    @property
    def decisions(self) -> int:
        return self.reasons.total()

    @property
    def acted(self) -> int:
        """Count the decisions that the service acted on, whatever the revision says of them."""
        held_back = self.disagreements[Reason.CONFIDENT]
        return self.reasons[Reason.CONFIDENT] - held_back + (self.disagreements.total() - held_back)

    @classmethod
    def of(cls, days: Iterable[DailyTraffic]) -> Self:
        tally = cls()
        for day in days:
            tally.add(day.counts)
        return tally

    def add(self, counts: dict[str, Any]) -> None:
        for name in _COUNTERS:
            getattr(self, name).update(counts.get(name, {}))
        self.confidences = [ours + theirs for ours, theirs in zip(self.confidences, counts["confidences"], strict=True)]
        for qid, names in counts["options"].items():
            self.options[qid].update(names)
        for name in _TOTALS:
            setattr(self, name, getattr(self, name) + counts.get(name, 0))

    def stored(self) -> dict[str, Any]:
        options = {qid: dict(names.most_common(MOST_OPTIONS)) for qid, names in self.options.items()}
        return vars(self) | {"options": options}


def add_to_days(session: Session, project_id: int, tallies: dict[DayKey, Tally]) -> None:
    """Add the stored days' counts to these tallies, and store the sums. The caller holds the project's lock."""
    connection = session.connection()
    for (day, channel, revision, model), tally in tallies.items():
        key = {"project_id": project_id, "day": day, "channel": channel, "revision": revision, "model": model}
        wanted = {f"its_{name}": value for name, value in key.items()}
        if before := connection.scalar(_READ_DAY, wanted):
            tally.add(before)
        sums = {"decisions": tally.decisions, "acted": tally.acted, "counts": tally.stored()}
        connection.execute(_UPDATE_DAY if before else insert(DailyTraffic), (wanted if before else key) | sums)
