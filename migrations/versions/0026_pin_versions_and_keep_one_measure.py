"""Record the version names that a connection takes, each question's measure, and the client that fetched."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"

_MIXED = (
    "Only some answers to {} have a confidence, and the others were scored by their top probability. No client mixes "
    "the two, so ask this run again before you publish from it. Its answers are reused."
)


def upgrade() -> None:
    op.add_column("runs", sa.Column("pinned_model", sa.Text(), nullable=True))
    op.add_column("runs", sa.Column("with_confidence", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("model_names", sa.Column("taken", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("fetches", sa.Column("client", sa.Text(), nullable=True))
    database = op.get_bind()
    runs = sa.text(
        "SELECT id, coalesce(holder_id, id), status, substituted, caveats FROM runs WHERE substituted <> '[]'"
    )
    change = sa.text("UPDATE runs SET with_confidence = :mixed, substituted = :left, caveats = :caveats WHERE id = :id")
    for run, rows_id, status, substituted, caveats in database.execute(runs).all():
        left, notes = json.loads(substituted), json.loads(caveats)
        mixed = _with_confidence(database, rows_id, left)
        if mixed and status == "done":  # an unfinished run puts this right itself, when it finishes
            left, notes = [qid for qid in left if qid not in mixed], [*notes, _MIXED.format(", ".join(mixed))]
        values = {"mixed": mixed, "left": left, "caveats": notes}
        database.execute(change, {name: json.dumps(value) for name, value in values.items()} | {"id": run})


def _with_confidence(database: sa.Connection, run: int, qids: list[str]) -> list[str]:
    """Those of the questions that have a usable answer with a confidence of its own."""
    rows = sa.text(
        "SELECT position, answers, errors FROM run_rows WHERE run_id = :run AND position > :after "
        "ORDER BY position LIMIT 500"
    )
    bodies = sa.text("SELECT body FROM answers WHERE id IN :ids").bindparams(sa.bindparam("ids", expanding=True))
    found, after = set(), -1
    while page := database.execute(rows, {"run": run, "after": after}).all():
        after = page[-1].position
        parsed = [(json.loads(row.answers), json.loads(row.errors or "{}")) for row in page]
        for qid in qids:
            ids = [answers[qid] for answers, errors in parsed if qid in answers and qid not in errors]
            answers = map(json.loads, database.scalars(bodies, {"ids": ids}) if ids else ())
            if any(isinstance(answer, dict) and answer.get("confidence") is not None for answer in answers):
                found.add(qid)
    return [qid for qid in qids if qid in found]
