"""How many of a channel's decisions each labeled row of an audit stands for, by the group that it was decided in."""

from collections import Counter
from collections.abc import Collection
from functools import cache

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.audits import Audit
from app.core.db.tables.decisions import Decision
from app.core.kit.lookup import project_of
from app.monitoring.audits.sampling import Strata
from app.monitoring.decisions.finding import with_ids
from app.publishing.revisions.channels import find_revision
from app.runs.queues.skipped_groups import spoiled_groups
from jevboard.evals.applying import Rules


class Weighing:
    """An audit's drawn decisions, given the ids of the items that were `labeled`.

    `groups` names, by id, the gate of each decision that is in a group. `uniform` has the ids of a uniform sample.
    """

    def __init__(self, session: Session, audit: Audit, labeled: Collection[int]) -> None:
        whole = Strata("", {}, audit.sampled, audit.size, audit.sampled - audit.size)
        self._audit, self._labeled, self._strata = audit, labeled, Strata(**audit.strata) if audit.strata else whole
        self._items, self._others = audit.drawn[: audit.size], audit.drawn[audit.size :]
        self.groups = _groups_of(session, audit)
        self.uniform = {*self._items[: self._strata.items], *self._others[: self._strata.others]}
        self._drawn_in = Counter(map(self.groups.get, self._items))
        self._labeled_in = Counter(map(self.groups.get, labeled))

    @property
    def stands_for(self) -> float:
        """The weight of a row of the uniform sample."""
        labeled = len(self.uniform.intersection(self._labeled))
        return self._audit.population / self._strata.uniform * self._strata.items / max(1, labeled)

    @property
    def weights(self) -> dict[str, float]:
        """The weight of a row of each group."""
        population, reach, uniform = self._audit.population, self._strata.reach, self._strata.uniform
        return {
            name: population / reach.get(name, uniform) * self._drawn_in[name] / labeled
            for name, labeled in self._labeled_in.items()
            if name is not None
        }

    def spoiled(self, unreached: int) -> list[str]:
        """Name the groups of which over a tenth was skipped, as when the labelers cannot read one language."""
        skipped = (id_ for id_ in self._items[: len(self._items) - unreached] if id_ not in self._labeled)
        groups = spoiled_groups(map(self.groups.get, self._labeled), map(self.groups.get, skipped))
        return [group.name for group in groups if group.name]

    def others_to_keep(self) -> list[int]:
        """Choose as large a share of the other decisions as was labeled of the items, in each group if drawn so."""
        audit = self._audit
        if not audit.by_group:
            return self._others[: round((audit.sampled - audit.size) * len(self._labeled) / audit.size)]
        room, kept = Counter(map(self.groups.get, self._others)), []
        for name, items in self._drawn_in.items():
            room[name] = round(room[name] * self._labeled_in[name] / items)
        for id_ in self._others:
            room[self.groups.get(id_)] -= 1
            kept += [id_] * (room[self.groups.get(id_)] >= 0)
        return kept


def _groups_of(session: Session, audit: Audit) -> dict[int, str | None]:
    rules_of = cache(lambda number: Rules(find_revision(session, project_of(session, audit), number).document))
    grouped = select(Decision.id, Decision.revision, Decision.group).where(Decision.group.is_not(None))
    found = session.execute(grouped.where(with_ids(audit.drawn))).all()
    return {id_: rules_of(revision).group_named(group) for id_, revision, group in found}
