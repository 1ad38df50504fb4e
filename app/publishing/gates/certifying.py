"""What a run's rows allow to be certified. The arithmetic assumes a random sample that nobody has chosen from."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from app.core.db.tables.runs import Run, RunPurpose
from app.publishing.gates.skipped import groups_skipped
from app.runs.asking.columns import outcomes_of
from app.runs.asking.notices import BIASED
from app.runs.asking.tries import tries_of, tuned_on_its_rows
from app.runs.queues.by_group import caveats_for_groups
from app.runs.reports.relabels import Relabels, relabels_of
from jevboard.evals.goals import Goal
from jevboard.evals.recommend import Gate, GateStatus

_TUNED = "The questions were reworded on these rows' own mistakes, so they cannot also test it."
_SEEN = (
    "An option was listed from the report on these same rows, or on a run that has been deleted, "
    "so they cannot also test the list."
)
FOR_A_CANDIDATE = "The run holds answers that a candidate works from. Publish from the candidate, once it is ready."
_NOT_MEASURED = ("escalate", "plain", "promise", "gated", "by", "values", "pooled", "missed")
_SHARED_BY_CHANCE = 0.1  # of a run's rows; short states recur in unrelated samples


@dataclass(frozen=True)
class Conditions:
    """The conditions under which a goal is certified on a run.

    `flaws` say why the labels are no blind, uniform sample. `list_seen` and `wording_seen` say that the goal's list, or
    the run's wording, was made from these rows' mistakes. With any of the three, nothing is certified. `tries` share
    the chance of a wrong certificate, as `why_stricter` says. `relabels` are the labels that count as they first were.
    `by_group` has the caveat of rows that were drawn with a size for each of the goal's groups, and fit only those.
    """

    flaws: list[str] = field(default_factory=list)
    list_seen: bool = False
    wording_seen: bool = False
    tries: int = 1
    relabels: Relabels | None = None
    why_stricter: str = ""
    by_group: list[str] = field(default_factory=list)

    @property
    def obstacles(self) -> list[str]:
        return self.flaws + [_SEEN] * self.list_seen + [_TUNED] * self.wording_seen

    def applied(self, gate: Gate, goal: Goal) -> Gate:
        """Give a gate that was tested at `goal.among(tries)` the goal's own level, or withdraw it."""
        if self.by_group:
            return self._within_groups(gate, goal)
        if goal.certify is None:
            return gate
        inner: dict[str, Any] = {
            part: [self.applied(each, goal) for each in getattr(gate, part)] for part in ("groups", "limits", "outside")
        }
        gate = replace(gate, plain=gate.plain and self.applied(gate.plain, goal), **inner)
        if gate.by_hand or gate.status == GateStatus.REFUSED:
            return gate
        if self.obstacles:
            reason = " ".join(["These rows cannot certify a gate.", *self.obstacles])
            named = gate.name, gate.type, gate.question, gate.n, gate.states, gate.target
            kept = {part: getattr(gate, part) for part in _NOT_MEASURED} | inner
            return Gate(*named, GateStatus.UNREACHABLE, reason, **kept)
        if gate.status == GateStatus.UNREACHABLE and self.tries > 1:
            return replace(gate, reason=f"{gate.reason} {self.why_stricter}")
        return replace(gate, certified=gate.certified and goal.certify)

    def _within_groups(self, gate: Gate, goal: Goal) -> Gate:
        """Keep the gate of each single group. A pool, or any other gate, would count a rare group as a common one."""
        fair = replace(self, by_group=[])
        unfair = replace(fair, flaws=self.flaws + self.by_group)
        if not gate.by or self.obstacles:
            return unfair.applied(gate, goal)
        groups = [(unfair if each.pooled else fair).applied(each, goal) for each in gate.groups]
        if gate.usable and not any(each.usable for each in groups):
            return unfair.applied(gate, goal)
        outside = [replace(each, certified=None) for each in gate.outside]
        overall: dict[str, Any] = dict.fromkeys(("in_sample", "coverage", "accuracy"))
        return replace(fair.applied(gate, goal), groups=groups, outside=outside, **overall)


def conditions_of(session: Session, run: Run, goal: Goal) -> Conditions:
    caveats = run.caveats if goal.max_missed else caveats_for_groups(session, run, goal.by)
    by_group = [each for each in run.caveats if each not in caveats]
    if goal.certify is None:
        return Conditions(by_group=by_group)
    tries, read = tries_of(session, run), (session.get(Run, run_id) for run_id in goal.listed_from)
    caveats = caveats + groups_skipped(session, run, goal)
    return Conditions(
        by_group=by_group,
        flaws=caveats + [BIASED] * run.biased + [FOR_A_CANDIDATE] * (run.purpose == RunPurpose.CANDIDATE),
        # Nothing can show that a deleted run had other rows.
        list_seen=any(other is None or _shares_rows(session, run, other) for other in read),
        wording_seen=tuned_on_its_rows(session, run),
        tries=tries.shares,
        why_stricter=tries.why_stricter,
        relabels=relabels_set_aside(session, run, goal),
    )


def relabels_set_aside(session: Session, run: Run, goal: Goal) -> Relabels | None:
    """Find the changed labels that a goal does not take.

    People correct the labels that Jev disagrees with, and never see the wrong ones that it agrees with. So a change
    toward its answer cannot help to certify a gate.
    """
    return relabels_of(session, run) if goal.certify else None


def _shares_rows(session: Session, run: Run, other: Run) -> bool:
    if other.project_id != run.project_id or other.rows_id == run.rows_id:
        return other.project_id == run.project_id
    ours, theirs = (outcomes_of(session, each).state for each in (run, other))
    return bool(np.isin(ours, theirs).sum() > _SHARED_BY_CHANCE * len(ours))
