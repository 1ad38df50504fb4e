"""Previewing an erasure, and starting one. `tasks.py` does it."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from app.core.db.tables.accounts import Role
from app.core.db.tables.datasets import Dataset, StagedFile
from app.core.db.tables.erasures import UPKEEP, Erasure, ErasureKind
from app.core.db.tables.jobs import Job, JobKind
from app.core.db.tables.projects import Project
from app.core.jobs import service as jobs
from app.core.kit.actors import Actor, log_activity
from app.core.kit.errors import Conflict
from app.core.kit.lookup import project_of
from app.core.kit.wording import count
from app.core.settings import settings
from app.data.datasets.rows import find_version
from app.data.datasets.sealed import SEALED_TEXT, rows_without, unopened_seal_of
from app.housekeeping.erasure import decisions, mentions, rows, runs
from app.housekeeping.erasure.schemas import Copies, Found, Match, NewErasure, Preview
from app.housekeeping.erasure.targets import Target

_EXAMPLES = 5
_LONGER_WORDS = 10
_NEAR_MISSES_READ = 1000
_UPKEEP_TITLES = {
    ErasureKind.RETENTION: "Removing the text of old audited rows",
    ErasureKind.LEFTOVERS: "Removing the hashes of erased rows",
}


def preview(session: Session, actor: Actor, project: Project, target: Target) -> Preview:
    """Count what would go. It looks inside longer words too, to show what stays for that reason alone."""
    examples: list[Match] = []
    near_misses, longer_words = 0, Counter[str]()
    loose = target if target.meta else Target(text=target.text, inside_words=True)

    def counted(candidates: Iterator[Found]) -> int:
        nonlocal near_misses
        matches = 0
        for one in candidates:
            if not target.matches([one.state, one.key], one.meta):
                near_misses += 1
                if near_misses <= _NEAR_MISSES_READ:
                    longer_words.update(loose.phrases[0].words_around(one.state, one.meta, one.key))
            elif (matches := matches + 1) <= _EXAMPLES:
                examples.append(_example(target, one))
        return matches

    elsewhere = _copies(session, actor, project, target)
    copies = [
        f"The project {one.project} has {_amounts(one.rows, one.decisions)} that match. Erase them there."
        for one in elsewhere
    ]
    unseen = ["Projects in which you are not an admin were not searched."] * actor.limited
    return Preview(
        rows=counted(_rows(session, project, loose)),
        decisions=counted(decisions.found_in(session, project, loose)),
        notes=sum(1 for _ in mentions.found(session, project, target)),
        waiting_files=session.scalar(select(func.count()).where(StagedFile.project_id == project.id)) or 0,
        examples=examples,
        near_misses=near_misses,
        longer_words=[word for word, _ in longer_words.most_common(_LONGER_WORDS)],
        elsewhere=elsewhere,
        warnings=copies + unseen + mentions.lasting(session, project, target) + _out_of_reach(),
    )


def erase(session: Session, actor: Actor, project: Project, new: NewErasure) -> Erasure:
    found = preview(session, actor, project, new)
    if new.at_most is not None and found.rows + found.decisions > new.at_most:
        raise Conflict(
            f"Nothing was erased: {_amounts(found.rows, found.decisions)} match now, which is more than before."
        )
    # The record is read by this project's admins, who may not see the others.
    copies = sum(one.rows + one.decisions for one in found.elsewhere)
    amount = count(copies, "row or decision", "rows or decisions")
    warnings = [f"Other projects had {amount} that matched."] if copies else []
    erasure = Erasure(
        kind=ErasureKind.META if new.meta else ErasureKind.TEXT,
        wanted=new.model_dump(include={"text", "meta", "inside_words"}),
        rows=found.rows,
        decisions=found.decisions,
        warnings=warnings + found.warnings[len(found.elsewhere) :],
    )
    return _start(session, actor, project, erasure, "Erasing text")


def empty(session: Session, actor: Actor, dataset: Dataset) -> Erasure:
    """Erase every row of a dataset, whether or not a revision rests on it."""
    stop = find_version(session, dataset).stop
    erasure = Erasure(kind=ErasureKind.DATASET, dataset_id=dataset.id, rows=stop, decisions=0)
    erasure.warnings = ["The same text in other datasets, and in decisions, stays.", *_out_of_reach()]
    return _start(session, actor, project_of(session, dataset), erasure, f"Emptying the dataset “{dataset.name}”")


def listed(project: Project) -> Select[Erasure]:
    asked_for = Erasure.project_id == project.id, Erasure.kind.not_in(UPKEEP)
    return select(Erasure).where(*asked_for).order_by(Erasure.id.desc())


def start_upkeep(session: Session) -> list[Job]:
    """Start a job for each erasure that text retention, a deletion or an upgrade has left waiting for one."""
    started = []
    waiting = select(Erasure).where(Erasure.kind.in_(UPKEEP), Erasure.job_id.is_(None))
    for erasure in session.scalars(waiting.with_for_update()).all():
        actor, title = Actor(erasure.author, Role.EDITOR), _UPKEEP_TITLES[erasure.kind]
        started.append(jobs.start(session, JobKind.ERASURE, actor, erasure.project_id, title, subject_id=erasure.id))
        erasure.job_id = started[-1].id
    return started


def _out_of_reach() -> list[str]:
    """Word the warnings about copies that no erasure reaches."""
    lines = ["Earlier backups, downloads and messages keep the text, as may Jev's own servers."]
    if (file := settings().sqlite_file) is None:
        return [*lines, "Postgres keeps it in its own files until VACUUM FULL, and in its WAL archives and replicas."]
    if copies := len(list((file.parent / "backups").glob("*.sqlite3"))):
        lines.append(
            f"The data folder's backups/ has {count(copies, 'copy', 'copies')} from before an upgrade or a restore."
        )
    return lines


def in_words(erasure: Erasure) -> str:
    """Describe an erasure for the activity log, and so never with its text."""
    by = "by a field" if erasure.kind == ErasureKind.META else "by text"
    what = f"emptying dataset {erasure.dataset_id}" if erasure.dataset_id else by
    return f"Erasure {erasure.id}, {what}: {_amounts(erasure.rows, erasure.decisions)}"


def _start(session: Session, actor: Actor, project: Project, erasure: Erasure, title: str) -> Erasure:
    erasure.project_id, erasure.author = project.id, actor.name
    session.add(erasure)
    session.flush()
    erasure.job_id = jobs.start(session, JobKind.ERASURE, actor, project.id, title, subject_id=erasure.id).id
    log_activity(session, actor, "erasure.started", in_words(erasure), project)
    return erasure


def _example(target: Target, one: Found) -> Match:
    """Show why a row or a decision matches. Of a sealed row it shows only the words that were looked for."""
    field, before, matched, after = target.why({"state": one.state, "meta": one.meta, "id": one.key})
    if one.sealed:
        one, before, after = one._replace(place=f"{one.place} (sealed)", state=SEALED_TEXT, meta={}), "", ""
    why = {"field": field, "before": before, "matched": matched, "after": after}
    return Match(place=one.place, path=one.path, state=one.state, meta=one.meta, **why)


def _rows(session: Session, project: Project, target: Target) -> Iterator[Found]:
    for dataset, matches in groupby(rows.matching(session, [project.id], target), itemgetter(0)):
        holes, seal = set(find_version(session, dataset).holes), unopened_seal_of(session, dataset.id)
        for _, row in matches:
            sealed = not rows_without(seal, [row])
            path = f"/datasets/{dataset.id}" + f"/rows/{row.position}" * (row.position not in holes and not sealed)
            yield Found(f"{dataset.name}, row {row.position + 1:,}", path, row.state, row.meta, sealed=sealed)
    for run, position, meta in runs.matching_imported(session, [project.id], target):
        yield Found(f"Imported run {run.id}, row {position + 1:,}", f"/runs/{run.id}/rows?row={position}", None, meta)


def _copies(session: Session, actor: Actor, project: Project, target: Target) -> list[Copies]:
    """Count what matches in the other projects that the actor may see. They are all searched at once."""
    visible = select(Project.id, Project.slug).where(~Project.hidden, actor.seeing(Project.id)).order_by(Project.slug)
    if not (others := {id_: slug for id_, slug in session.execute(visible) if id_ != project.id}):
        return []
    in_rows = Counter(dataset.project_id for dataset, _ in rows.matching(session, list(others), target))
    in_rows.update(run.project_id for run, _, _ in runs.matching_imported(session, list(others), target))
    in_decisions = Counter(one.project_id for one in decisions.matching(session, list(others), target))
    return [
        Copies(project=slug, rows=in_rows[id_], decisions=in_decisions[id_])
        for id_, slug in others.items()
        if in_rows[id_] or in_decisions[id_]
    ]


def _amounts(rows: int, decisions: int) -> str:
    return f"{count(rows, 'row')} and {count(decisions, 'decision')}"
