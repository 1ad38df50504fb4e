"""Every answer that has been paid for beside one cache, and the files that keep them.

`<cache>` is the last finished run. `<cache>.partial` has what an unfinished one has been given so far.
`<cache>.spare` has the answers that the last run had no use for, such as those to an earlier wording.
"""

import gzip
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from sys import intern
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from jevboard.errors import InputError
from jevboard.evals.scoring import Scorer, Unusable
from jevboard.formats.cache import cache_line, cache_lines, parse_line
from jevboard.formats.cache_records import Record, name_in
from jevboard.formats.files import FilePath, reading, replacing
from jevboard.formats.hashes import exact_hash, pairing_hash, to_json
from jevboard.formats.problems import counted
from jevboard.formats.recorded import is_name, question_problem
from jevboard.jev.client import version_in

Key = tuple[str, str]  # the hashes of a state and a question, blind to the order of keys


@dataclass(slots=True, eq=False)
class Shelved:
    """Where a line lies on the shelf, and what decides whether its answer may be reused.

    `state_order` and `question_order` are hashes with the order of keys kept, where the line tells it.
    `endpoint` is the server that answered, which jev-eval's lines and our first ones do not tell.
    """

    offset: int
    identity: int
    usable: bool
    model: str
    version: str | None
    endpoint: str | None
    state_order: str | None
    question_order: str | None
    used: bool = False


def order_hash(value: Any) -> str:
    return exact_hash(to_json(value)).hex()[:16]


class Shelf:
    """Holds the answers beside a cache. Their lines wait in a temporary file, since they may not fit in memory."""

    def __init__(self, file: BinaryIO, cache: Path | None = None) -> None:
        self.warnings: list[str] = []
        self.by_key: dict[Key, list[Shelved]] = {}
        self._file, self._cache = file, cache
        self._from_spare = range(0)
        self._questions: dict[str, tuple[str, str, Scorer] | None] = {}
        if cache:
            self._partial, self._spare = (cache.with_name(cache.name + end) for end in (".partial", ".spare"))
            # The cache goes first, so that a rerun gives the same answers as the run before it.
            for path in (cache, self._spare, self._partial):
                if path.exists():
                    self._load(path)

    def add(self, records: Iterable[Record]) -> list[Shelved]:
        """Keep new answers. They are in `.partial` by the time that this returns."""
        lines = [cache_line(record) for record in records]
        if self._cache:
            with self._partial.open("a+b") as partial:
                partial.seek(max(partial.tell() - 1, 0))
                torn = partial.read(1) not in (b"", b"\n")
                partial.write(b"\n" * torn + "".join(lines).encode())
        return [answer for line in lines if (answer := self._shelve(line))]

    def record(self, answer: Shelved) -> Record:
        record: Record = parse_line(self._line(answer).decode())
        return record

    def finish(self, records: Iterable[Record]) -> None:
        """Make `records` the cache. A crash at any step leaves every answer in one of the three files."""
        if self._cache is None:
            return
        with replacing(self._cache) as file:
            with gzip.GzipFile("", "wb", 6, file) if self._cache.suffix == ".gz" else nullcontext(file) as sink:
                sink.writelines(cache_line(record).encode() for record in records)
            self._write_spare(keep_used=True)
        self._write_spare(keep_used=False)
        self._partial.unlink(missing_ok=True)

    def _write_spare(self, *, keep_used: bool) -> None:
        """Write out the spare answers. Until the new cache is in place, those that it took have no other home."""
        spare = [
            answer
            for answers in self.by_key.values()
            for answer in answers
            if answer.usable and (not answer.used or (keep_used and answer.offset in self._from_spare))
        ]
        if not spare:
            self._spare.unlink(missing_ok=True)
            return
        with replacing(self._spare) as file:
            file.writelines(map(self._line, spare))

    def _load(self, path: Path) -> None:
        start, unreadable = self._file.seek(0, os.SEEK_END), []
        # A crash can tear a line of `.partial` in the middle of a character.
        with reading(path) as file:
            for number, line in cache_lines(file, "strict" if path == self._cache else "replace"):
                if self._shelve(line) is None:
                    unreadable.append(number)
                    if path == self._cache:
                        raise InputError(
                            f"Line {number} is not a line of a cache, so the file was left as it is. "
                            "Remove that line, or write the cache to another file."
                        )
        if unreadable:
            self.warnings.append(f"Skipped {counted(len(unreadable), 'incomplete line')} in {path}.")
        if path == self._spare:
            self._from_spare = range(start, self._file.seek(0, os.SEEK_END))

    def _shelve(self, line: str) -> Shelved | None:
        """Put a line's answer on the shelf and return it, or its twin that is there.

        Return None for a line that is no record.
        """
        try:
            record = parse_line(line)
            model, state, asked = record["model"], record["state_hash"], self._question(record["question"])
        except (ValueError, RecursionError, KeyError, TypeError):
            return None
        if asked is None or not is_name(model) or not isinstance(state, str):
            return None
        question, order, scorer = asked
        version, endpoint = version_in(name_in(record, "answered_by"), model), record.get("endpoint")
        answer = Shelved(
            self._file.seek(0, os.SEEK_END),
            hash(json.dumps([record.get(key) for key in ("call", "answer", "error")] + [model], sort_keys=True)),
            _is_usable(scorer, record.get("answer")),
            intern(model),
            version and intern(version),
            intern(endpoint) if isinstance(endpoint, str) else None,
            name_in(record, "state_order"),
            order if record.get("as_sent") is True else None,
        )
        known = self.by_key.setdefault((state, question), [])
        if answer.usable and (same := next((other for other in known if _same(other, answer)), None)):
            return same
        self._file.write(line.rstrip("\r\n").encode() + b"\n")
        known.append(answer)
        return answer

    def _question(self, question: Any) -> tuple[str, str, Scorer] | None:
        text = to_json(question)
        if text not in self._questions:
            fits = question_problem(question) is None
            self._questions[text] = (pairing_hash(question), order_hash(question), Scorer(question)) if fits else None
        return self._questions[text]

    def _line(self, answer: Shelved) -> bytes:
        self._file.seek(answer.offset)
        return self._file.readline()


@contextmanager
def shelf_beside(cache: FilePath | None) -> Iterator[Shelf]:
    """Open the answers that are kept beside a cache, if there is one. Only one run at a time may hold them."""
    with ExitStack() as stack:
        if cache is not None:
            stack.enter_context(_locked(Path(cache)))
        yield Shelf(stack.enter_context(TemporaryFile()), None if cache is None else Path(cache))


@contextmanager
def _locked(cache: Path) -> Iterator[None]:
    if not cache.absolute().parent.is_dir() or (cache.exists() and not cache.is_file()):
        raise InputError(f"{cache}: The cache must be a file in a folder that exists.")
    lock = FileLock(cache.with_name(cache.name + ".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{cache}: Another run is writing this cache. Wait for it, or use another file.") from None
    try:
        yield
    finally:
        with suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()


def _same(a: Shelved, b: Shelved) -> bool:
    fields = ("identity", "version", "endpoint", "state_order", "question_order")
    return all(getattr(a, name) == getattr(b, name) for name in fields)


def _is_usable(scorer: Scorer, answer: Any) -> bool:
    try:
        scorer.read(answer)
    except Unusable:
        return False
    return True
