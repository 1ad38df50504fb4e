"""Record each label's source, how far a queue got, and the questions that each dataset version owns."""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"

_UNREACHED = "Nobody had labeled it when the queue was finished."


def upgrade() -> None:
    op.add_column("dataset_rows", sa.Column("source", sa.Text()))
    op.add_column("corrections", sa.Column("source", sa.Text()))
    op.add_column("labeling_queues", sa.Column("unreached", sa.Integer(), nullable=False, server_default="0"))
    _source_corrections()
    _source_audited_rows()
    _count_unreached_items()
    _count_labels_under_caveats()


def _run(sql: str, **values: Any) -> sa.CursorResult[*tuple[Any, ...]]:
    return op.get_bind().execute(sa.text(sql), values)


def _source_corrections() -> None:
    """Tell each correction's source from what its version says that it did."""
    kinds = {"Merged labels into %": "file", "Labeled % in queue %": "blind_queue", "Changed %": "correction"}
    for change, source in kinds.items():
        made_by = "SELECT dataset_id, number FROM dataset_versions WHERE change LIKE :change"
        _run(
            f"UPDATE corrections SET source = :source WHERE (dataset_id, version) IN ({made_by})",
            source=source,
            change=change,
        )
    # The queue may have been deleted, but its dataset still says that it was not blind.
    for dataset_id, caveats in _run("SELECT id, caveats FROM datasets").all():
        for version, text in json.loads(caveats):
            if text.startswith("The labels of queue"):
                sighted = "UPDATE corrections SET source = 'sighted_queue' WHERE dataset_id = :id AND version = :number"
                _run(sighted, id=dataset_id, number=version)


def _source_audited_rows() -> None:
    """An audit's rows are its queue's labeled items, in order. Where the two no longer pair up, assume the worse."""
    audits = """
        SELECT uploads.id, uploads.rows, audits.queue_id FROM audits JOIN uploads
        ON uploads.dataset_id = audits.dataset_id AND uploads.filename = 'audit ' || audits.id
    """
    for upload_id, rows, queue_id in _run(audits).all():
        labeled = "SELECT votes, ruling FROM queue_items WHERE queue_id = :id AND status = 'labeled' ORDER BY id"
        items = _run(labeled, id=queue_id or 0).all()
        reported = [not ruling and json.loads(votes)[0]["who"] == "outcome" for votes, ruling in items]
        if len(reported) != rows:
            reported = [any(reported) or not reported] * rows
        op.get_bind().execute(
            sa.text("UPDATE dataset_rows SET source = :source WHERE upload_id = :id AND number = :number"),
            [
                {"id": upload_id, "number": number, "source": "outcome" if outcome else "blind_queue"}
                for number, outcome in enumerate(reported)
            ],
        )


def _count_unreached_items() -> None:
    for (queue_id,) in _run("SELECT id FROM labeling_queues WHERE status = 'finished'").all():
        rulings = _run("SELECT ruling FROM queue_items WHERE queue_id = :id ORDER BY id DESC", id=queue_id).scalars()
        reached = [not ruling or json.loads(ruling)["skip"] != _UNREACHED for ruling in rulings]
        unreached = reached.index(True) if any(reached) else 0
        _run("UPDATE labeling_queues SET unreached = :unreached WHERE id = :id", id=queue_id, unreached=unreached)
    _drop_caveats_about_unreached_items()


def _drop_caveats_about_unreached_items() -> None:
    """Those items used to count as skipped, which must not keep a fair sample from certifying."""
    fair = """
        SELECT id FROM labeling_queues AS queues WHERE unreached > 0 AND size - unreached >= 10 * (
            (SELECT count(*) FROM queue_items WHERE queue_id = queues.id AND status = 'skipped') - unreached
        )
    """
    ids = set(_run(fair).scalars())

    def stands(caveat: Any) -> bool:
        said = re.match(r"Over a tenth of queue (\d+) ", caveat if isinstance(caveat, str) else caveat[1])
        return not (said and int(said[1]) in ids)

    for table in ("runs", "datasets") if ids else ():
        for id_, caveats in _run(f"SELECT id, caveats FROM {table} WHERE caveats != '[]'").all():
            kept = json.dumps(list(filter(stands, json.loads(caveats))))
            _run(f"UPDATE {table} SET caveats = :kept WHERE id = :id", id=id_, kept=kept)


def _count_labels_under_caveats() -> None:
    """Turn each dataset's [version, reason] pairs into batches of [version, reasons, labels by question]."""
    counted = (
        "SELECT version, question, count(*) FROM corrections WHERE dataset_id = :id AND {} GROUP BY 1, 2 ORDER BY 1"
    )
    for dataset_id, caveats in _run("SELECT id, caveats FROM datasets WHERE caveats != '[]'").all():
        batches: dict[int, list[Any]] = {}
        for since, reason in json.loads(caveats):
            # The reason for picked rows was noted only once, with the first of them.
            picked = reason.startswith("Some labels were given")
            which = (
                "version >= :since AND source = 'correction' AND \"before\" IS NULL" if picked else "version = :since"
            )
            for version, qid, labels in _run(counted.format(which), id=dataset_id, since=since).all():
                _, reasons, counts = batches.setdefault(version, [version, [], {}])
                reasons += [] if reason in reasons else [reason]
                counts[qid] = labels
        stored = json.dumps(sorted(batches.values()))
        _run("UPDATE datasets SET caveats = :stored WHERE id = :id", id=dataset_id, stored=stored)
