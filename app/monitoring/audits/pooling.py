"""From audits to rows that new gates can be certified on."""

import math
import random
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.audits import Audit
from app.core.db.tables.monitors import Check
from app.core.db.tables.projects import Project
from app.core.db.tables.runs import Run
from app.core.kit.actors import Actor
from app.core.kit.errors import Conflict
from app.core.kit.lookup import find, project_of
from app.monitoring.audits.sampling import UNLABELED_FOR_EACH, limits_misses
from app.monitoring.audits.schemas import Pool
from app.monitoring.checks.falls import errors_withdrawn, runs_since_fall
from app.publishing.revisions.channels import find_revision
from app.runs.asking.columns import outcomes_of
from app.runs.queues.by_group import flaws_among, is_by_group
from app.runs.rescoring.samples import pooled_run
from jevboard.evals.outcomes import NONE


def pool_audits(session: Session, actor: Actor, project: Project, wanted: Pool) -> Run:
    """Make one run of a channel's finished audits, leaving out those that certify nothing."""
    first = 0 if wanted.since_audit_id is None else find(session, Audit, wanted.since_audit_id, project).id
    own = Audit.project_id == project.id, Audit.channel == wanted.channel, Audit.id >= first, ~Run.biased
    finished = session.execute(select(Audit.id, Run).join(Run, Run.id == Audit.run_id).where(*own).order_by(Audit.id))
    runs = {audit_id: run for audit_id, run in finished if not flaws_among(run.caveats)}
    if not runs:
        raise Conflict(f"There is no finished audit of {wanted.channel} that gates could be certified on.")
    return _pooled(session, actor, list(runs.values()), f"Audits {min(runs)} to {max(runs)}, pooled")


def pool_since_fall(session: Session, actor: Actor, check: Check) -> Run:
    """Make one run of all that has been counted since the fall that this check saw, later checks' rows too."""
    runs, began = runs_since_fall(session, check)
    return _pooled(session, actor, runs, f"Rows since the fall of revision {check.revision}, from {began:%Y-%m-%d}")


def _pooled(session: Session, actor: Actor, runs: Sequence[Run], name: str) -> Run:
    """Pool runs. Audits by group give all their rows, or only their uniform part where a limit on misses needs that."""
    by_group = [run for run in runs if is_by_group(run)]
    audits = session.scalars(select(Audit).where(Audit.run_id.in_([run.id for run in by_group]))).all()
    revisions = (find_revision(session, project_of(session, audit), audit.revision) for audit in audits)
    uniform = len(audits) == len(by_group) and any(limits_misses(each.document) for each in revisions)
    whole = [] if uniform else by_group
    parts = [(run, run.positions if run in whole else uniform_positions(session, run)) for run in runs]
    pooled = pooled_run(session, actor, parts, name)
    if uniform:
        pooled.caveats = flaws_among(pooled.caveats)
    if caveat := errors_withdrawn(session, runs):
        pooled.caveats = list(dict.fromkeys([*pooled.caveats, caveat]))
    return pooled


def uniform_positions(session: Session, run: Run) -> Sequence[int]:
    """Choose as many of a run's rows as are a uniform sample.

    That is all of them, unless an audit drew a size for each group, or more unlabeled rows than it could keep. Its
    labeled rows are then thinned alike, or a gate would seem to cover more of the traffic than it does.
    """
    audit = session.scalar(select(Audit).where(Audit.run_id == run.id))
    if audit and audit.strata:
        return list(audit.strata["positions"])
    if audit is None or audit.sampled <= audit.size * (UNLABELED_FOR_EACH + 1):
        return run.positions
    outcomes = outcomes_of(session, run)
    has_label = (outcomes.gold > NONE).any(axis=0)
    labeled, others = outcomes.position[has_label].tolist(), outcomes.position[~has_label].tolist()
    kept = min(len(labeled), math.ceil(len(others) * audit.size / (audit.sampled - audit.size)))
    return [*random.Random(audit.id).sample(labeled, kept), *others]
