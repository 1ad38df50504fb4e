"""Groups that people skipped. A sample can lose under a tenth of its rows and still lose half of one language."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy.orm import Session

from app.core.db.tables.datasets import over_a_tenth
from app.core.db.tables.runs import Run
from app.core.kit.wording import count, gist
from app.runs.asking.columns import all_outcomes_of, with_groups
from jevboard.evals.recommend import MIN_ROWS


@dataclass(frozen=True)
class SpoiledGroup:
    """A group of which over a tenth was skipped, so that its labels prove nothing. With no name, the rows in none."""

    name: str | None
    skipped: int
    labeled: int

    @property
    def could_have_a_gate(self) -> bool:
        """Whether it matters to a certificate. A group with too few labels for a gate does no harm."""
        return self.name is not None and self.labeled >= MIN_ROWS

    def __str__(self) -> str:
        rows = count(self.skipped + self.labeled, "row")
        return f"Over a tenth of the group {gist(self.name or '', 60)} was skipped: {self.skipped:,} of {rows}."


def spoiled_groups(labeled: Iterable[str | None], skipped: Iterable[str | None]) -> list[SpoiledGroup]:
    """Find the groups of which over a tenth was skipped, given the group of each labeled and each skipped row."""
    labels = Counter(labeled)
    groups = (SpoiledGroup(name, rows, labels[name]) for name, rows in Counter(skipped).items())
    return [group for group in groups if over_a_tenth(group.skipped, group.skipped + group.labeled)]


def groups_by_position(session: Session, run: Run, by: str) -> dict[int, str | None]:
    """Name the group of each of a run's rows."""
    rows = with_groups(session, run, all_outcomes_of(session, run), by, keep=False)
    return dict(zip(rows.position.tolist(), rows.grouping(by).name_of_each, strict=True))
