"""An uploaded log of decisions: JSONL or a JSON array, plain or compressed."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, BinaryIO

from sqlalchemy.orm import Session

from app.core.db.tables.base import now
from app.core.db.tables.jobs import Job, JobKind
from app.core.db.tables.projects import Project
from app.core.jobs.turns import Work
from app.core.kit.actors import Actor
from app.core.kit.batches import in_batches
from app.core.kit.races import rely_on
from app.data.imports.staging import FileOrder, plain_filename, start_unstaged, with_file
from app.monitoring.decisions.reading import Logged, logged
from app.monitoring.decisions.schemas import LogTaken, RefusedLine
from app.monitoring.decisions.service import take
from jevboard.errors import InputError, Problem
from jevboard.formats.limits import MAX_PROBLEMS
from jevboard.formats.problems import Findings
from jevboard.formats.readers.json_records import line_records, spread_records
from jevboard.formats.readers.unpacking import GZIP, ZIP, gunzipped, unzipped, zip_members
from jevboard.formats.text import encoding_of, open_text


class LogOrder(FileOrder):
    purpose = JobKind.DECISION_IMPORT

    @property
    def title(self) -> str:
        return f"Importing the decisions in {self.filename or 'a log'}"


def start_import(session: Session, actor: Actor, project: Project, file: BinaryIO, name: str | None) -> Job:
    """Start taking in a log. It has no preview, since nothing about reading it can be chosen."""
    return start_unstaged(session, actor, project, file, LogOrder(filename=plain_filename(name)))


@with_file
def import_log(session: Session, work: Work, file: BinaryIO) -> dict[str, Any]:
    """Take in a log, which must be JSON throughout. A decision that is unsound then loses only itself."""
    project = session.get_one(Project, work.job.project_id)
    rely_on(session, project)
    work.save(stage="checking the file")
    total = _count_records(file, may_quote=project.text_days is None)
    started = now()
    done, result = work.job.cursor.get("done", 0), LogTaken(**work.job.cursor.get("result", {}))
    with _records(file) as records:
        lines = ((number, logged(record, started)) for number, record in islice(records, done, None))
        for batch in in_batches(lines, lambda line: line[1].size if isinstance(line[1], Logged) else 0):
            taken = take(session, project, [each for _, each in batch])
            result.accepted += taken.accepted
            result.duplicates += taken.duplicates
            result.refused += len(batch) - taken.accepted - taken.duplicates
            named = [RefusedLine(line=batch[each.index][0], message=each.message) for each in taken.problems]
            result.problems, done = (result.problems + named)[:MAX_PROBLEMS], done + len(batch)
            work.save({"done": done, "result": result.model_dump()}, stage="storing", done=done, total=total)
    if result.refused == total:
        raise InputError("No line of the log is a decision.", [Problem(**vars(each)) for each in result.problems])
    return result.model_dump()


def _count_records(file: BinaryIO, *, may_quote: bool) -> int:
    """Check that the log is JSON. The error is stored with the job, so it quotes the log only where text is kept."""
    try:
        with _records(file) as records:
            total = sum(1 for _ in records)
    except InputError as error:
        if may_quote:
            raise
        unquoted = "This is not one whole JSON object. The project limits the text it keeps, so none is quoted here."
        raise InputError(error.detail, [Problem(each.line, unquoted) for each in error.problems]) from None
    if not total:
        raise InputError("The log is empty. It takes one decision on each line, as JSON.")
    return total


@contextmanager
def _records(file: BinaryIO) -> Iterator[Iterator[tuple[int, Any]]]:
    file.seek(0)
    magic, findings = file.read(4), Findings()
    file.seek(0)
    if magic.startswith((GZIP, ZIP)):
        file = gunzipped(file) if magic.startswith(GZIP) else unzipped(file, zip_members(file))[0]
    encoding = encoding_of(file)
    with open_text(file, encoding) as text:
        head = text.read(2**16).lstrip()
    if head and not head.startswith(("[", "{")):
        raise InputError("The log is not JSON. It takes one decision on each line, or an array of them.")
    spread = head.startswith("[") or head.partition("\n")[0].strip() == "{"
    with open_text(file, encoding) as text:
        yield iter((spread_records if spread else line_records)(text, findings))
    findings.raise_problems("The log")
