"""Record each label's source, how far a queue got, and the questions that each dataset version owns."""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"

_UNREACHED = "Nobody had labeled it when the queue was finished."
_RENAMED = "Renamed options of "


def upgrade() -> None:
    op.add_column("dataset_rows", sa.Column("source", sa.Text()))
    op.add_column("corrections", sa.Column("source", sa.Text()))
    op.add_column("labeling_queues", sa.Column("unreached", sa.Integer(), nullable=False, server_default="0"))
    _source_corrections()
    _source_audited_rows()
    _count_unreached_items()
    _count_labels_under_caveats()

    op.add_column("question_sets", sa.Column("as_typed", sa.Text()))
    _add_version_columns()
    for dataset in _run("SELECT id, project_id, question_set_id FROM datasets").all():
        _give_versions_their_questions(*dataset)
    _run("UPDATE dataset_versions SET first_level = (SELECT first_level FROM datasets WHERE id = dataset_id)")
    latest = "SELECT question_set_id FROM dataset_versions WHERE dataset_id = datasets.id AND number = datasets.version"
    _run(f"UPDATE datasets SET question_set_id = ({latest})")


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


def _add_version_columns() -> None:
    # SQLite copies the table, and would forget which ids its deleted records have used up.
    on_sqlite = op.get_bind().dialect.name == "sqlite"
    used = on_sqlite and _run("SELECT seq FROM sqlite_sequence WHERE name = 'dataset_versions'").scalar()
    with op.batch_alter_table("dataset_versions", table_kwargs={"sqlite_autoincrement": True}) as batch:
        batch.add_column(sa.Column("question_set_id", sa.Integer()))
        batch.add_column(sa.Column("first_level", sa.Integer()))
        batch.add_column(sa.Column("renamed", sa.Text()))
        name = "fk_dataset_versions_question_set_id"
        batch.create_foreign_key(name, "question_sets", ["question_set_id"], ["id"], ondelete="SET NULL")
        batch.create_index("ix_dataset_versions_question_set_id", ["question_set_id"])
    if used:
        _run("DELETE FROM sqlite_sequence WHERE name = 'dataset_versions'")
        _run("INSERT INTO sqlite_sequence VALUES ('dataset_versions', :used)", used=used)


def _give_versions_their_questions(dataset_id: int, project_id: int, checked_with: int | None) -> None:
    """Give each version one of the sets that its labels were checked against or run with, and never any other."""
    sets = _run("SELECT id, questions FROM question_sets WHERE project_id = :id", id=project_id)
    questions = {id_: json.loads(text) for id_, text in sets}
    runs = """
        SELECT number, runs.question_set_id FROM runs JOIN dataset_versions ON dataset_versions.id = dataset_version_id
        WHERE dataset_id = :id AND runs.question_set_id IS NOT NULL AND NOT monitored ORDER BY number DESC, runs.id
    """
    ran = _run(runs, id=dataset_id).all()
    versions = "SELECT id, number, change FROM dataset_versions WHERE dataset_id = :id ORDER BY number DESC"
    for version_id, number, change in _run(versions, id=dataset_id).all():
        candidates = dict.fromkeys(filter(None, [checked_with, *(set_id for at, set_id in ran if at <= number)]))
        labels = _labels_in(dataset_id, number) if len(candidates) > 1 else []
        fitting = {set_id: _count_fitting(labels, questions[set_id]) for set_id in candidates}
        own, renamed = max(fitting, key=fitting.__getitem__, default=None), None
        if change.startswith(_RENAMED):
            renamed = json.dumps(_names_changed(dataset_id, number))
            checked_with = _set_before_rename(project_id, own, change)
        update = "UPDATE dataset_versions SET question_set_id = :own, renamed = :renamed WHERE id = :id"
        _run(update, id=version_id, own=own, renamed=renamed)


def _labels_in(dataset_id: int, number: int) -> list[tuple[str, Any]]:
    """List a version's distinct labels with their keys. Its census may hold only what differs from an earlier one."""
    query = "SELECT census FROM dataset_versions WHERE dataset_id = :id AND number = :number"
    census = json.loads(_run(query, id=dataset_id, number=number).scalar_one())
    tallies = census["labels"]
    if "since" in census:
        tallies = json.loads(_run(query, id=dataset_id, number=census["since"]).scalar_one())["labels"] | tallies
    return [(key, value) for key, tally in tallies.items() if tally for value, rows in tally["values"] if rows]


def _count_fitting(labels: list[tuple[str, Any]], questions: dict[str, Any]) -> int:
    def folded(value: Any) -> str:
        return str(value).strip().casefold()

    def fits(key: str, value: Any) -> bool:
        question = by_id.get(folded(key), {})
        if question.get("type") == "noul" or (question.get("type") == "score" and folded(value).isdecimal()):
            return True
        return folded(value) in map(folded, question.get("criteria") or ())

    by_id = {folded(qid): question for qid, question in questions.items()}
    return sum(fits(key, value) for key, value in labels)


def _names_changed(dataset_id: int, number: int) -> dict[str, dict[str, str]]:
    followed = 'SELECT DISTINCT question, reason, "after" FROM corrections WHERE dataset_id = :id AND version = :number'
    names: dict[str, dict[str, str]] = {}
    for qid, reason, after in _run(followed, id=dataset_id, number=number):
        new = json.loads(after)
        names.setdefault(qid, {})[reason.removeprefix("Option ").removesuffix(f" became {new}")] = new
    return names


def _set_before_rename(project_id: int, made: int | None, change: str) -> int | None:
    """Find the set that a rename started from. The note of the set that it made names it, unless that was edited."""
    notes = "SELECT id, note FROM question_sets WHERE project_id = :id AND id <= :made ORDER BY id DESC"
    for _, note in _run(notes, id=project_id, made=made or 0).all():
        said = re.match(r"From set (\d{1,9}), in (.*)", note)
        if said and said[2].startswith(change.removeprefix(_RENAMED).rstrip("…")):
            source = "SELECT id FROM question_sets WHERE project_id = :project AND id = :id"
            return _run(source, project=project_id, id=int(said[1])).scalar()
    return None
