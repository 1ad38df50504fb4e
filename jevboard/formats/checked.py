"""Checking a whole file before anything is stored or asked."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache

from jevboard.errors import InputError
from jevboard.evals.questions import Questions, near_budget_chars
from jevboard.formats.batches import SpooledRows, batches, unpack
from jevboard.formats.census import LONGEST_STATES, Census
from jevboard.formats.labeled import DataFile
from jevboard.formats.labels import Fit
from jevboard.formats.limits import MAX_LABELS
from jevboard.formats.mapping import TO_NAME_THE_TEXT, TO_TRANSLATE_CELLS
from jevboard.formats.problems import Findings, counted, refusal
from jevboard.formats.repeats import RepeatCounter, Repeats
from jevboard.formats.rows import LabeledRow
from jevboard.formats.spelling import Names, number_of


@dataclass(frozen=True)
class CheckedFile:
    """A file with no problems."""

    census: Census  # of the rows as `rows()` gives them
    repeats: Repeats
    warnings: list[str]
    reading_warnings: list[str]  # those of `warnings` that are about the file's layout, whatever its rows are for
    fit: Fit | None
    as_typed: SpooledRows
    by_record: bool  # True if a row's `line` numbers its record, because lines do not tell the rows apart

    def rows(self) -> Iterator[LabeledRow]:
        """Yield the rows. Labels are in the questions' own spelling, or as typed if there were no questions."""
        fit = self.fit
        return self.as_typed.rows(lambda packed: fit.respell(unpack(packed))) if fit else self.as_typed.rows()


def check_file(
    data: DataFile,
    *,
    require_labels: bool = True,
    progress: Callable[[int], None] = lambda rows: None,
    meta_fields: Collection[str] = (),
) -> CheckedFile:
    """Read a file through, and raise one InputError with its problems and its misfit labels, in line order.

    With `require_labels`, a file that labels none of the questions is refused. `progress` hears the rows read so far.
    A meta field that differs from one of `meta_fields` only in letter case or outer spaces takes that one's spelling.
    """
    data.refuse_if_too_long()
    questions, findings, counter, spooled = data.questions, Findings(), RepeatCounter(), SpooledRows()
    failures: list[InputError] = []

    def good_rows() -> Iterator[LabeledRow]:
        try:
            yield from _with_fields(data.rows(findings), meta_fields) if meta_fields else data.rows(findings)
        except InputError as error:
            failures.append(error)

    for batch in batches(good_rows()):
        spooled.add(batch, progress)
        counter.extend(batch.states, batch.labels, unpack)
        if counter.labels > MAX_LABELS:
            raise refusal(f"The file has more than {MAX_LABELS:,} labels. Split it, or leave out columns.")

    census = spooled.census
    fit = Fit(census, questions, data.given.first_level) if questions else None
    if fit and fit.needs_scan:
        _raise_misfits(data, fit)
    if failures:
        raise failures[0]
    if census.empty_states == census.rows:
        raise refusal("The text is empty in every row. Choose the column that holds it." + TO_NAME_THE_TEXT)
    if fit and require_labels:
        fit.require_labels()

    repeats = counter.result(fit.keys if fit else possible_label_keys(census))
    reading = [*data.warnings, *findings.warnings]
    warnings = [*reading, *(fit.warnings if fit and census.labels else []), *repeats.warnings]
    warnings += state_warnings(census, questions)
    if census.unlabeled and census.labels:  # such as a row of totals or of units
        rows = counted(census.unlabeled, "row")
        warnings.append(f"Jev is not asked about {rows} with no label at all, unless a run takes in unlabeled rows.")
    census = fit.respelled(census) if fit else census
    return CheckedFile(census, repeats, warnings, reading, fit, spooled, findings.by_record)


def _with_fields(rows: Iterator[LabeledRow], fields: Collection[str]) -> Iterator[LabeledRow]:
    names = Names(fields)

    @lru_cache(1_000)
    def spellings(keys: tuple[str, ...]) -> dict[str, str]:
        """Map a row's meta keys to the dataset's spellings. Two fields of one row are never made one."""
        own = Names(keys)
        known = {key: names.alike(key) for key in keys if key not in fields and len(own.alike(key)) == 1}
        return {key: alike[0] for key, alike in known.items() if alike}

    for row in rows:
        if new := spellings(tuple(row.meta)):
            # A spare column that came without questions is a label too, under the same name.
            labels, meta = ({new.get(key, key): one for key, one in part.items()} for part in (row.labels, row.meta))
            row = LabeledRow(row.state, labels if len(labels) == len(row.labels) else row.labels, meta, row.line)
        yield row


def state_warnings(census: Census, questions: Questions | None = None) -> list[str]:
    """Warn of empty states, and of states within 10% of Jev's context budget or over it."""
    warnings = []
    if long := census.longest(near_budget_chars((questions or {}).values())):
        chars, row = long[0]
        warnings.append(
            f"Jev may reject {'at least ' * (len(long) == LONGEST_STATES)}{counted(len(long), 'row')} near or over its "
            f"context budget. The longest is row {row:,}, with {chars:,} characters."
        )
    if census.empty_states:
        warnings.append(f"The text is empty in {counted(census.empty_states, 'row')}.")
    return warnings


def _raise_misfits(data: DataFile, fit: Fit) -> None:
    findings = Findings()
    numbered = False
    try:
        for row in data.rows(findings):
            for message in fit.misfits(row.labels):
                numbered |= any(
                    number_of(one) is not None and fit.misfits({key: one}) for key, one in row.labels.items()
                )
                findings.add(row.line, message)
    except InputError as error:
        advice = f" If its labels are numbers, say what each stands for.{TO_TRANSLATE_CELLS}" * numbered
        raise InputError(error.detail + advice, error.problems) from None


def possible_label_keys(census: Census) -> list[str]:
    """List the keys that may be labels. Spare columns such as ids, which differ between any two rows, are left out."""
    return [
        key
        for key, tally in census.labels.items()
        if key not in census.meta or not (tally.other or len(tally.counts) == tally.total > 2)
    ]
