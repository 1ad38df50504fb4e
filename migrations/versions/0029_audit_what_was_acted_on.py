"""Audit what was acted on, by one plan for each channel, and stop taking reported outcomes for labels."""

import json
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from alembic import op
from croniter import croniter

revision = "0029"
down_revision = "0028"

_BY_OUTCOMES = (
    "Reported outcomes labeled rows of audit {}. They come for what somebody noticed, so accuracy on them is likely "
    "too high."
)
_AT_ONCE = 2000

_audits = sa.table(
    "audits",
    *map(sa.column, ("id", "project_id", "channel")),
    sa.column("created_at", sa.DateTime()),
    sa.column("due_at", sa.DateTime()),
)
_plans = sa.table("audit_plans", *map(sa.column, ("project_id", "channel", "cron", "timezone")))


def upgrade() -> None:
    with op.batch_alter_table("audit_plans", table_kwargs={"sqlite_autoincrement": True}) as batch:
        batch.drop_constraint("uq_audit_plans_project_id", type_="unique")
        batch.create_unique_constraint("uq_audit_plans_project_id_channel", ["project_id", "channel"])
        batch.add_column(sa.Column("problem", sa.Text()))
    # SQLite adds a required column only with a default. Every row gets its own date below.
    op.add_column("audits", sa.Column("due_at", sa.DateTime(), nullable=False, server_default="1970-01-01 00:00:00"))
    _set_due_dates()

    # Earlier audits labeled every decision that they drew. Plans go on with the new default.
    op.add_column("audit_plans", sa.Column("of", sa.Text(), nullable=False, server_default="acted"))
    op.add_column("audits", sa.Column("of", sa.Text(), nullable=False, server_default="all"))
    for name in ("sampled", "size", "labeled"):
        op.add_column("audits", sa.Column(name, sa.Integer(), nullable=False, server_default="0"))
    op.add_column("audits", sa.Column("decided", sa.Text(), nullable=False, server_default="[]"))
    _count_audited_rows()

    op.add_column("projects", sa.Column("outcomes", sa.Text(), nullable=False, server_default="reported"))
    op.add_column("decisions", sa.Column("contradicted", sa.Boolean()))
    _empty_items_that_outcomes_filled()
    _discount_unfair_audits()
    _compare_outcomes()


def _run(sql: str, **values: Any) -> sa.CursorResult[*tuple[Any, ...]]:
    return op.get_bind().execute(sa.text(sql), values)


def _set_due_dates() -> None:
    connection = op.get_bind()
    plans = {(plan.project_id, plan.channel): plan for plan in connection.execute(sa.select(_plans))}
    audits = sa.select(_audits.c.id, _audits.c.project_id, _audits.c.channel, _audits.c.created_at)
    for id_, project_id, channel, drawn_at in connection.execute(audits).all():
        plan = plans.get((project_id, channel))
        due_at = _next_date(plan.cron, plan.timezone, drawn_at) if plan else drawn_at + timedelta(days=14)
        connection.execute(_audits.update().where(_audits.c.id == id_).values(due_at=due_at))


def _next_date(cron: str, timezone: str, drawn_at: datetime) -> datetime:
    """Find the plan's first date that leaves at least half of a period for labeling."""
    ticks = croniter(cron, drawn_at.replace(tzinfo=UTC).astimezone(ZoneInfo(timezone)), second_at_beginning=True)
    dates: list[datetime] = [ticks.get_next(datetime).astimezone(UTC).replace(tzinfo=None) for _ in range(8)]
    period = min(later - earlier for earlier, later in pairwise(dates))
    return dates[0] if dates[0] - drawn_at >= period / 2 else dates[1]


def _count_audited_rows() -> None:
    """Fill in each audit's counts, and the day of each of its rows. Where that was not kept, take its first day."""
    audits = """
        SELECT audits.id, drawn, audits.rows, first_at, uploads.start, uploads.rows FROM audits LEFT JOIN uploads
        ON uploads.dataset_id = audits.dataset_id AND uploads.filename = 'audit ' || audits.id
    """
    for id_, drawn, rows, first_at, start, added in _run(audits).all():
        days = {position: day for position, _, day, _ in json.loads(rows)}
        decided = [[at, days.get(at, str(first_at)[:10])] for at in range(start, start + added)] if added else []
        _run(
            "UPDATE audits SET size = :size, sampled = :size, labeled = :labeled, decided = :decided WHERE id = :id",
            id=id_,
            size=len(json.loads(drawn)),
            labeled=added or len(days),
            decided=json.dumps(decided),
        )


def _empty_items_that_outcomes_filled() -> None:
    """Put the items of open audits before people again. One that an editor has settled stays so."""
    filled = "first_by = 'outcome' AND queue_id IN (SELECT id FROM labeling_queues WHERE status = 'open')"
    _run(f"UPDATE queue_items SET status = 'waiting' WHERE ruling IS NULL AND {filled}")
    _run(f"UPDATE queue_items SET votes = '[]', first_by = NULL WHERE {filled}")


def _discount_unfair_audits() -> None:
    """Keep audits that outcomes labeled, or of which over a tenth was skipped, from proving or certifying anything."""
    by_outcomes = """
        SELECT audits.id, audits.dataset_id, uploads.start, uploads.rows, count(*) FROM audits
        JOIN uploads ON uploads.dataset_id = audits.dataset_id AND uploads.filename = 'audit ' || audits.id
        JOIN dataset_rows ON upload_id = uploads.id AND source = 'outcome'
        GROUP BY 1, 2, 3, 4 ORDER BY 1
    """
    unfair = set(_run("SELECT audits.id FROM audits JOIN runs ON runs.id = run_id WHERE caveats != '[]'").scalars())
    for id_, dataset_id, start, rows, reported in _run(by_outcomes).all():
        _add_caveat(_BY_OUTCOMES.format(id_), dataset_id, range(start, start + rows), reported)
        unfair.add(id_)
    # With its dataset gone, only the queue can tell who labeled an audit.
    filled = "SELECT queue_id FROM queue_items WHERE first_by = 'outcome' AND ruling IS NULL"
    unfair.update(_run(f"SELECT id FROM audits WHERE queue_id IN ({filled})").scalars())
    for id_ in unfair:
        _run("UPDATE audits SET rows = '[]' WHERE id = :id", id=id_)
        # A failure stands, since errors that were reported are errors all the same.
        passed = "author = :author AND watch = 'audit' AND status != 'failed'"
        _run(f"UPDATE checks SET biased = :biased WHERE {passed}", biased=True, author=f"audit {id_}")


def _add_caveat(caveat: str, dataset_id: int, positions: range, labels: int) -> None:
    """Add a caveat to the dataset's rows at these positions, and to every run that has any of them."""
    versions = "SELECT min(number) FROM dataset_versions WHERE dataset_id = :id AND rows + removals >= :stop"
    number = _run(versions, id=dataset_id, stop=positions.stop).scalar_one()
    census = "SELECT census FROM dataset_versions WHERE dataset_id = :id AND number = :number"
    questions = json.loads(_run(census, id=dataset_id, number=number).scalar_one())["labels"]
    batches = json.loads(_run("SELECT caveats FROM datasets WHERE id = :id", id=dataset_id).scalar_one())
    batches.append([number, [caveat], dict.fromkeys(questions, labels)])
    _run("UPDATE datasets SET caveats = :batches WHERE id = :id", id=dataset_id, batches=json.dumps(batches))

    runs = """
        SELECT runs.id, sample, first_row, caveats FROM runs JOIN dataset_versions AS versions
        ON versions.id = dataset_version_id WHERE versions.dataset_id = :id AND versions.number >= :number
    """
    for run_id, sample, first_row, caveats in _run(runs, id=dataset_id, number=number).all():
        if any(at in positions for at in json.loads(sample)) if sample else first_row < positions.stop:
            stored = json.dumps([*json.loads(caveats), caveat])
            _run("UPDATE runs SET caveats = :stored WHERE id = :id", id=run_id, stored=stored)


def _compare_outcomes() -> None:
    """Say of each stored outcome whether it contradicts its decision, and add that to the day's counts."""
    documents = {
        (project_id, number): json.loads(bytes(content))
        for project_id, number, content in _run("SELECT project_id, number, content FROM revisions")
    }
    days: defaultdict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)
    page = f"""
        SELECT id, project_id, at, channel, revision, model, coalesce(acted, reason = 'confident'), predicted, outcome
        FROM decisions WHERE id > :after AND outcome IS NOT NULL AND revision IS NOT NULL ORDER BY id LIMIT {_AT_ONCE}
    """
    after = 0
    while decisions := _run(page, after=after).all():
        verdicts, after = [], decisions[-1].id
        for id_, project_id, at, channel, number, model, acted, predicted, outcome in decisions:
            contradicted = _contradicts(documents[project_id, number], json.loads(outcome), json.loads(predicted))
            verdicts.append({"id": id_, "contradicted": contradicted})
            counts = days[project_id, str(at)[:10], channel, number, model or ""]
            counts["agreed"] += contradicted is False
            counts["contradicted"] += contradicted is True
            counts["acted_contradicted"] += contradicted is True and bool(acted)
        op.get_bind().execute(sa.text("UPDATE decisions SET contradicted = :contradicted WHERE id = :id"), verdicts)
    own = "project_id = :project_id AND day = :day AND channel = :channel AND revision = :number AND model = :model"
    for values, counts in days.items():
        key = dict(zip(("project_id", "day", "channel", "number", "model"), values, strict=True))
        for stored in _run(f"SELECT counts FROM decision_days WHERE {own}", **key).scalars().all():
            _run(
                f"UPDATE decision_days SET counts = :new WHERE {own}",
                new=json.dumps(json.loads(stored) | counts),
                **key,
            )


def _contradicts(document: dict[str, Any], outcome: dict[str, Any], predicted: dict[str, str]) -> bool | None:
    """Compare an outcome with the answers that decide a row: the Choices and Scores, or in a file of Nouls, those."""
    definitions = document.get("definitions", {})
    questions = document["questions"] | definitions
    deciding = document.get("composite", {}).get("questions")
    deciding = deciding or [qid for qid, question in questions.items() if question["type"] != "noul"] or questions
    differences = []
    for qid in outcome.keys() & predicted.keys() & set(deciding):
        gold, answer, question = _name(outcome[qid]), predicted[qid], definitions.get(qid, {})
        levels = list(map(_name, question["criteria"])) if question.get("type") == "score" else []
        near = {gold, answer} <= set(levels) and abs(levels.index(gold) - levels.index(answer)) <= document.get(
            "tolerance", 0
        )
        differences.append(gold != answer and not near)
    return any(differences) if differences else None


def _name(label: Any) -> str:
    if isinstance(label, bool):
        return "yes" if label else "no"
    return label if isinstance(label, str) else json.dumps(label, ensure_ascii=False)
