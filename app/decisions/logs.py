"""An uploaded log of decisions: JSONL or a JSON array, plain or compressed."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, BinaryIO

from sqlalchemy.orm import Session

from app.db.tables.jobs import Job, JobKind
from app.db.tables.projects import Project
from app.decisions.schemas import MOST_DECISIONS, LogTaken, RefusedLine
from app.decisions.service import take_sent
from app.jobs import files
from app.jobs import service as jobs
from app.jobs.turns import Work
from app.kit.actors import Actor
from app.kit.races import rely_on
from jevboard.errors import InputError, Problem
from jevboard.formats.limits import MAX_PROBLEMS
from jevboard.formats.problems import Findings
from jevboard.formats.readers.json_records import line_records, spread_records
from jevboard.formats.readers.unpacking import GZIP, ZIP, gunzipped, unzipped, zip_members
from jevboard.formats.text import encoding_of, open_text


def start_import(session: Session, actor: Actor, project: Project, file: BinaryIO, name: str | None) -> Job:
    title = f"Importing the decisions in {name or 'a log'}"[:200]
    return jobs.start(session, JobKind.DECISION_IMPORT, actor, project.id, title, file=files.keep(file))


def import_log(session: Session, work: Work) -> dict[str, Any]:
    """The file must be JSON throughout before any of it is taken. Then a decision that is unsound loses only itself."""
    project = session.get_one(Project, work.job.project_id)
    rely_on(session, project)
    work.save(stage="checking the file")
    with work.file.open("rb") as file, _records(file) as records:
        total = sum(1 for _ in records)
    if not total:
        raise InputError("The log is empty. It takes one decision on each line, as JSON.")
    done, result = work.job.cursor.get("done", 0), LogTaken(**work.job.cursor.get("result", {}))
    with work.file.open("rb") as file, _records(file) as records:
        rest = islice(records, done, None)
        while batch := list(islice(rest, MOST_DECISIONS)):
            taken = take_sent(session, project, [record for _, record in batch])
            result.accepted += taken.accepted
            result.duplicates += taken.duplicates
            result.refused += len(taken.problems)
            lines = [RefusedLine(line=batch[each.index][0], message=each.message) for each in taken.problems]
            result.problems, done = (result.problems + lines)[:MAX_PROBLEMS], done + len(batch)
            work.save({"done": done, "result": result.model_dump()}, stage="storing", done=done, total=total)
    if result.refused == total:
        raise InputError("No line of the log is a decision.", [Problem(**vars(each)) for each in result.problems])
    return result.model_dump()


@contextmanager
def _records(file: BinaryIO) -> Iterator[Iterator[tuple[int, Any]]]:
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
