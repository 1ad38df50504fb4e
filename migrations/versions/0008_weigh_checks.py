"""Record how new a check's evidence is, what an event is about, and a webhook's previous secret."""

import json
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

OF_ITS_RUN = "FROM runs r LEFT JOIN dataset_versions own ON own.id = r.dataset_version_id WHERE r.id = checks.run_id"
# The first release kept these facts only in its sentences.
WEIGH = f"""UPDATE checks SET
    watch = CASE WHEN monitor_id IS NOT NULL OR author LIKE '% (monitor)' THEN 'monitor' ELSE 'hand' END,
    as_published = NOT (warnings LIKE '%were measured on the model%' OR warnings LIKE '%was reworded since%'),
    same_rows = (warnings LIKE '%the same rows that the gates were picked on%'),
    asked_at = COALESCE((SELECT COALESCE(r.started_at, r.created_at) {OF_ITS_RUN}), created_at),
    rows_at = (SELECT (SELECT MIN(v.created_at) FROM dataset_versions v
                       WHERE v.dataset_id = own.dataset_id AND v.rows >= r.first_row + r.rows) {OF_ITS_RUN})"""
# It took any later pass for an answer. Where the alert is still open, that has to be the same watch's.
CLEAR = """UPDATE checks SET cleared_by = (
    SELECT MIN(pass.id) FROM checks pass
    WHERE pass.project_id = checks.project_id AND pass.revision = checks.revision AND pass.id > checks.id
        AND pass.status = 'ok' AND NOT EXISTS (
            SELECT 1 FROM alerts a
            WHERE a.project_id = checks.project_id AND a.revision = checks.revision AND a.kind = 'drift'
                AND a.resolved_at IS NULL AND a.created_at < pass.created_at
                AND (a.check_id = checks.id OR COALESCE(pass.monitor_id, 0) != COALESCE(checks.monitor_id, 0))))
    WHERE status = 'failed' AND error IS NULL"""
CLOSE = """UPDATE alerts SET resolved_at = :now, resolution = 'Its channel was removed.'
    WHERE kind = 'drift' AND resolved_at IS NULL
        AND NOT EXISTS (SELECT 1 FROM channels c WHERE c.project_id = alerts.project_id AND c.name = alerts.channel)"""
CANCEL = """UPDATE runs SET status = 'cancelled', finished_at = COALESCE(started_at, created_at),
        error = 'Its tick ended before it did.'
    WHERE status = 'paused' AND id IN (SELECT run_id FROM ticks WHERE status IN ('capped', 'failed'))"""


def upgrade() -> None:
    op.add_column("checks", sa.Column("watch", sa.Text(), nullable=False, server_default="hand"))
    op.add_column("checks", sa.Column("as_published", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("checks", sa.Column("same_rows", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("checks", sa.Column("rows_at", sa.DateTime()))
    op.add_column("checks", sa.Column("asked_at", sa.DateTime(), nullable=False, server_default="1970-01-01 00:00:00"))
    op.add_column("checks", sa.Column("cleared_by", sa.Integer()))
    op.add_column("events", sa.Column("about", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("webhooks", sa.Column("old_secret", sa.Text()))
    op.add_column("webhooks", sa.Column("old_secret_until", sa.DateTime()))
    for statement in (WEIGH, CLEAR, CANCEL):
        op.execute(statement)
    op.execute(sa.text(CLOSE).bindparams(sa.bindparam("now", datetime.now(UTC).replace(tzinfo=None), sa.DateTime())))
    _name_what_pending_events_are_about()


def _name_what_pending_events_are_about() -> None:
    connection = op.get_bind()
    pending = """SELECT id, type, data FROM events WHERE type IN ('check.failed', 'check.recovered', 'run.failed')
        AND id IN (SELECT event_id FROM deliveries WHERE status = 'pending')"""
    for event_id, kind, text in connection.execute(sa.text(pending)).all():
        data = json.loads(text)
        about = [] if data["error"] else [f"channel {name}" for name in data["channels"]]
        if data.get("monitor_id") and (data["error"] or kind == "check.recovered"):
            about.append(f"monitor {data['monitor_id']}")
        named = {"about": json.dumps(about), "id": event_id}
        connection.execute(sa.text("UPDATE events SET about = :about WHERE id = :id"), named)
