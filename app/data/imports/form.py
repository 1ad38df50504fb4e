"""What the upload page offers for a staged file, and the import that its choices add up to."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from app.core.db.tables.datasets import Dataset, StagedFile
from app.core.db.tables.projects import QuestionSet
from app.core.jobs.waiting import SMALL_BYTES
from app.core.kit.inputs import Body, Name, parse, text_of, validate
from app.core.kit.lookup import Id, find, project_of
from app.core.kit.wording import gist
from app.data.datasets.rows import find_version
from app.data.imports import staging
from app.data.imports.numbers import scales_among
from app.data.imports.outline import ImportOutline, best_question_set, outline_import
from app.data.imports.roles import FOR, KEY, LABEL, META, SAMPLE_ROWS, SKIP, STATE, TAGS, Choices
from app.data.imports.service import ImportOrder, default_name, earlier_mapping
from app.data.imports.tags import field_of
from app.data.questions.service import recent_question_sets
from jevboard.errors import InputError
from jevboard.evals.questions import Question
from jevboard.formats.limits import MAX_PROBLEMS
from jevboard.formats.preview import COUNTED_ROWS, PREVIEW_ROWS
from jevboard.formats.spelling import trim

DRAFT, AS_TYPED = "draft", "none"
# Up to this many rows, a page waits for the job, and tries a merge by itself.
SMALL_DATASET = 20_000
_ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "utf-16-le": "UTF-16, little-endian",
    "utf-32": "UTF-32",
    "cp1252": "Western (Windows-1252)",
    "mac-roman": "Western (Mac)",
    "cp850": "Western (DOS)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp1257": "Baltic (Windows-1257)",
    "cp932": "Japanese (Shift JIS)",
    "gb18030": "Chinese (GB 18030)",
    "big5": "Chinese (Big5)",
    "cp949": "Korean (Windows-949)",
}


class _Named(Body):
    name: Name | None = None


class _Chosen(Body):
    questions: Id


@dataclass(frozen=True)
class ImportForm:
    """A staged file, read as the choices say. If it cannot be opened so, `outline` is None and `error` says why."""

    staged: StagedFile
    dataset: Dataset | None
    choices: Choices
    question_sets: list[QuestionSet]
    question_set: QuestionSet | None
    drafting: bool
    outline: ImportOutline | None
    error: InputError | None
    by_key: bool

    def is_small(self, session: Session) -> bool:
        """Tell whether the work takes only a moment. Matching by key or state also reads the whole dataset."""
        matched = find_version(session, self.dataset).rows if self.by_key and self.dataset else 0
        return self.staged.size <= SMALL_BYTES and matched <= SMALL_DATASET

    def order(self) -> ImportOrder:
        if self.outline is None or self.outline.asks:
            raise self.error or InputError("The file cannot be imported yet.")
        wording = {qid: text_of(self.choices, field).strip() for qid, _, field, _ in self._drafts(self.outline)}
        return ImportOrder(
            filename=self.staged.filename,
            mapping=self.outline.data.given,
            question_set_id=self.question_set.id if self.question_set else None,
            dataset_id=self.staged.dataset_id,
            name=parse(_Named, self.choices).name,
            add_options=bool(text_of(self.choices, "add_options")),
            wording=wording if self.drafting else None,
            scales=scales_among(self.outline.numbered),
        )

    def context(self) -> dict[str, Any]:
        questions = self.question_set.questions if self.question_set else {}
        found = self.outline.data.layout if self.outline else None
        drafting = [] if self.dataset else [(DRAFT, "Draft them from the labels")]
        detected = found and not text_of(self.choices, "encoding") and _ENCODINGS.get(found.encoding or "")
        return {
            "staged": self.staged,
            "dataset": self.dataset,
            "outline": self.outline,
            "chosen": self.question_set.id if self.question_set else DRAFT if self.drafting else AS_TYPED,
            "question_options": [*drafting, *self.question_options()],
            "sheet_options": [(sheet, sheet) for sheet in found.sheets] if found else [],
            "records_options": list(found.places.items()) if found else [],
            "header_options": self._header_options(),
            "encoding_options": [("", f"Found: {detected}" if detected else "Find it"), *_ENCODINGS.items()],
            "role_options": [
                (STATE, "Text"),
                *[(KEY, "Key")] * self.by_key,
                *((FOR + qid, f"Label for {gist(qid, 30)}") for qid in questions),
                (LABEL, "Label, not asked" if questions else "Label"),
                (TAGS, "Tags"),
                (META, "Field"),
                (SKIP, "Leave out"),
            ],
            "has_score": any(one["type"] == "score" for one in questions.values()) or not (questions or self.drafting),
            "drafts": self._drafts(self.outline) if self.outline else [],
            "default_name": default_name(self.staged.filename),
            "preview_rows": PREVIEW_ROWS,
            "sample_rows": SAMPLE_ROWS,
            "counted_rows": COUNTED_ROWS,
            "whole": bool(text_of(self.choices, "whole")),
            "most_problems": MAX_PROBLEMS,
        }

    def question_options(self) -> list[tuple[str | int, str]]:
        sets = [(one.id, f"{gist(one.name, 50)} (#{one.id})") for one in self.question_sets]
        return [*sets, (AS_TYPED, "None: keep the labels as typed")]

    def _header_options(self) -> list[tuple[str | int, str]]:
        said = text_of(self.choices, "header")
        if self.outline is None:
            return [("", "Find it"), (said, f"Row {said}")] if said else []
        top, header = self.outline.data.layout.top[:PREVIEW_ROWS], self.outline.data.layout.header_line
        if not top:
            return []
        finding = "Find it" if said else f"Found: row {header}" if header else "Found: no header"
        rows = [(line, f"Row {line}: {gist(', '.join(filter(None, cells)), 40)}") for line, cells in top]
        return [("", finding), ("none", "No header"), *rows]

    def _drafts(self, outline: ImportOutline) -> list[tuple[str, int | None, str, Question | None]]:
        """List each label's id, its column if it has one, the field with its wording, and its draft so far."""
        drafted = outline.draft.questions
        if not outline.roles:
            return [(qid, None, f"ask{index}", question) for index, (qid, question) in enumerate(drafted.items())]
        columns = [(index, trim(one.key)) for index, one in enumerate(outline.roles) if one.role == LABEL]
        tags = [tag for column in outline.tags.columns for tag in column.tags]
        return [
            *((qid, index, f"ask{index}", drafted.get(qid)) for index, qid in columns),
            *((tag, None, f"ask{field_of(tag)}", drafted.get(tag)) for tag in tags),
        ]


def import_form(session: Session, staged: StagedFile, choices: Choices, *, by_key: bool = False) -> ImportForm:
    """Read a staged file's first rows. `by_key` is for labels that are to be matched to the dataset's rows."""
    project = project_of(session, staged)
    dataset = None if staged.dataset_id is None else find(session, Dataset, staged.dataset_id, project)
    question_sets = recent_question_sets(session, project)
    chosen, question_set, outline, error = text_of(choices, "questions"), None, None, None
    with staging.open_staged(staged) as file:
        if chosen and chosen not in (DRAFT, AS_TYPED):
            question_set = find(session, QuestionSet, validate(_Chosen, {"questions": chosen}).questions, project)
        elif not chosen and dataset:
            question_set = find_version(session, dataset).question_set
        elif not chosen and question_sets:
            question_set = best_question_set(file, staged.filename, question_sets)
        drafting = not (dataset or question_set or chosen == AS_TYPED)
        questions = question_set.questions if question_set else None
        earlier = earlier_mapping(dataset, questions if text_of(choices, "add_options") else None)
        if by_key and dataset:  # any meta field may be the key, whether or not it came from a column
            earlier.meta = list(dict.fromkeys([*earlier.meta, *find_version(session, dataset).census["meta"]]))
        try:
            outline = outline_import(
                file, staged.filename, questions, choices, earlier, by_key=by_key, drafting=drafting
            )
        except InputError as refusal:
            error = refusal
    if question_set and question_set not in question_sets:
        question_sets.append(question_set)
    return ImportForm(staged, dataset, choices, question_sets, question_set, drafting, outline, error, by_key)
