"""Note the questions of each run that have an answer scored without a confidence of its own."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_WITHOUT = """
    SELECT id FROM answers WHERE body LIKE '%"probabilities"%'
    AND (body NOT LIKE '%"confidence"%' OR body LIKE :empty)
"""


def upgrade() -> None:
    op.add_column("runs", sa.Column("substituted", sa.Text(), nullable=False, server_default="[]"))
    database = op.get_bind()
    if not (without := set(database.scalars(sa.text(_WITHOUT), {"empty": '%"confidence":null%'}))):
        return
    rows = sa.text("SELECT answers, errors FROM run_rows WHERE run_id = :id")
    note = sa.text("UPDATE runs SET substituted = :found WHERE id = :id OR holder_id = :id")
    for run, questions in database.execute(sa.text("SELECT id, questions FROM runs WHERE holder_id IS NULL")).all():
        found = set()
        for answers, errors in database.execute(rows, {"id": run}):
            scored = {qid for qid, answer in json.loads(answers).items() if answer in without}
            found |= scored - set(json.loads(errors or "{}"))
        gated = [qid for qid, question in json.loads(questions).items() if qid in found and question["type"] != "noul"]
        database.execute(note, {"found": json.dumps(gated), "id": run})
