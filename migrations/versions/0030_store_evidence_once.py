"""Store evidence once, with the time of each row, in place of the counted rows and each audit's own."""

import json
import struct
from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0030"
down_revision = "0029"

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 - stored times are UTC, with no zone
_MARKS = {True: "0", False: "1", None: "-"}


def upgrade() -> None:
    op.add_column("checks", sa.Column("audited", sa.Text()))
    op.create_table(
        "last_healths",
        sa.Column("channel_id", sa.Integer(), sa.ForeignKey("channels.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("status", sa.Text(), nullable=False),
    )
    evidence = _create_evidence()
    tables = sa.MetaData()
    tables.reflect(op.get_bind(), only=["audits", "checks", "counted_rows", "revisions"], resolve_fks=False)
    for batch in _batches(*(tables.tables[name] for name in ("audits", "checks", "counted_rows", "revisions"))):
        op.get_bind().execute(evidence.insert().values(batch))
    op.drop_table("counted_rows")
    op.drop_column("audits", "rows")
    op.drop_column("audits", "version")


def _create_evidence() -> sa.Table:
    def refers(name: str, table: str, ondelete: str, **options: Any) -> sa.Column[int]:
        return sa.Column(name, sa.Integer(), sa.ForeignKey(f"{table}.id", ondelete=ondelete), **options)

    def required(kind: Any, *names: str) -> list[sa.Column[Any]]:
        return [sa.Column(name, kind, nullable=False) for name in names]

    return op.create_table(
        "evidence",
        sa.Column("id", sa.Integer(), primary_key=True),
        refers("project_id", "projects", "CASCADE", nullable=False, index=True),
        refers("check_id", "checks", "CASCADE", nullable=False, index=True),
        refers("audit_id", "audits", "SET NULL", index=True),
        refers("dataset_id", "datasets", "SET NULL"),
        sa.Column("channel", sa.Text()),
        sa.Column("recovered_after", sa.Integer()),
        *required(sa.Integer(), "revision", "version"),
        *required(sa.DateTime(), "created_at", "first_at", "last_at"),
        *required(sa.BigInteger(), "labels_a_year"),
        *required(sa.Double(), "stands_for"),
        *required(sa.Boolean(), "proves"),
        *required(sa.Text(), "answered_by", "promised", "marks", "counted", "positions"),
        *required(sa.LargeBinary(), "times", "states"),
        sa.Index("ix_evidence_project_id_revision", "project_id", "revision"),
        sqlite_autoincrement=True,
    )


def _batches(audits: sa.Table, checks: sa.Table, counted: sa.Table, revisions: sa.Table) -> list[dict[str, Any]]:
    """Make a batch of what each audit found under each revision, and of what each other check counted."""
    connection = op.get_bind()
    promised = {
        (each.project_id, each.number): _promised(json.loads(bytes(each.content)))
        for each in connection.execute(sa.select(revisions))
    }
    by_author = {(each.project_id, f"audit {each.id}"): each for each in connection.execute(sa.select(audits))}
    by_run = {each.run_id: each for each in by_author.values() if each.run_id}
    by_check = {each.check_id: each for each in connection.execute(sa.select(counted))}
    batches = []
    for check in connection.execute(sa.select(checks).where(checks.c.error.is_(None)).order_by(checks.c.id)).all():
        names, old = promised.get((check.project_id, check.revision), []), by_check.get(check.id)
        if check.watch != "audit":
            batch = old and _of_run(old)
        else:
            own = by_author.get((check.project_id, check.author))
            # A check that followed a corrected label has another author, and brought no rows.
            audit = own or by_run.get(check.run_id)
            middle = audit.first_at + (audit.last_at - audit.first_at) / 2 if audit else check.asked_at
            dated = {"audited": audit.channel if audit else "production", "rows_at": middle, "asked_at": middle}
            connection.execute(checks.update().where(checks.c.id == check.id).values(dated))
            batch = own and _of_audit(own, check.revision, names, old)
        if batch:
            batches.append(_stored(check, names, batch))
    return batches


def _of_run(old: Any) -> dict[str, Any]:
    """Marks were kept for the covered rows alone. They keep their order, and a correction puts each on its own row."""
    positions = json.loads(old.positions)
    return {
        "dataset_id": old.dataset_id,
        "version": old.version,
        "labels_a_year": old.labels_a_year,
        "stands_for": 1.0,
        "marks": {name: marks.ljust(len(positions), "-") for name, marks in json.loads(old.wrong).items()},
        "counted": "1" * len(positions),
        "times": [old.first_at] * len(positions),
        "positions": positions,
        "states": bytes(old.states),
    }


def _of_audit(audit: Any, number: int, names: list[str], old: Any) -> dict[str, Any] | None:
    """An audit kept each row's day, and whether the answers that it was acted on by were right."""
    if not (rows := sorted(row for row in json.loads(audit.rows) if row[1] == number)):
        return None
    states: dict[int, bytes] = defaultdict(lambda: bytes(8))
    for index, position in enumerate(json.loads(old.positions) if old else ()):
        states[position] = bytes(old.states[8 * index : 8 * index + 8])
    noons = (datetime.fromisoformat(day) + timedelta(hours=12) for _, _, day, _ in rows)
    return {
        "channel": audit.channel,
        "audit_id": audit.id,
        "dataset_id": audit.dataset_id,
        "version": audit.version,
        "labels_a_year": old.labels_a_year if old else 5200,
        "stands_for": audit.population / audit.sampled,
        "marks": dict.fromkeys(names, "".join(_MARKS[right] for *_, right in rows)),
        "counted": "".join("1" if row[0] in states else "0" for row in rows),
        "times": [min(max(noon, audit.first_at), audit.last_at) for noon in noons],
        "positions": [row[0] for row in rows],
        "states": b"".join(states[row[0]] for row in rows),
    }


def _stored(check: Any, names: list[str], batch: dict[str, Any]) -> dict[str, Any]:
    times, counted = batch["times"], batch["counted"]
    marked = (zip(batch["marks"][name], counted, strict=True) for name in names if name in batch["marks"])
    return batch | {
        "project_id": check.project_id,
        "revision": check.revision,
        "check_id": check.id,
        "created_at": check.created_at,
        "first_at": min(times),
        "last_at": max(times),
        "answered_by": check.answered_by,
        "promised": json.dumps(names),
        "proves": any(mark != "-" and counts == "1" for pairs in marked for mark, counts in pairs),
        "marks": json.dumps(batch["marks"]),
        "positions": json.dumps(batch["positions"]),
        "times": struct.pack(f"<{len(times)}q", *((each - _EPOCH) // timedelta(microseconds=1) for each in times)),
    }


def _promised(document: dict[str, Any]) -> list[str]:
    """Name the gates that a row follows: the composite, the only Choice or Score, or else the Nouls."""
    policy = document.get("policy", {})
    if "composite" in document or "composite" in policy:
        return ["_row"]
    gates = document["questions"] | policy.get("questions", {})
    return [qid for qid, gate in gates.items() if gate["type"] != "noul"] or list(gates)
