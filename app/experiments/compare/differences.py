"""How two runs differ: in their wording, model, rows and labels."""

from app.core.db.tables.runs import Run
from app.data.questions.diffs import Edit, PartDiff, Piece, question_diff
from app.runs.asking.columns import source_of
from jevboard.evals.compare import reworded


def differences(a: Run, b: Run) -> list[str]:
    """List which of wording, model, rows and labels differ. A model is the version that answered, on its connection."""
    found = {
        "wording": any(reworded(source_of(a), source_of(b), qid) for qid in a.questions | b.questions),
        "model": set(a.answered_by) != set(b.answered_by) if a.answered_by and b.answered_by else a.model != b.model,
        "rows": a.positions != b.positions,
    }
    found["model"] |= a.connection != b.connection
    if (one := a.dataset_version) and (other := b.dataset_version):
        found["rows"] |= one.dataset_id != other.dataset_id
        found["labels"] = not found["rows"] and one.number != other.number
    return [name for name, differs in found.items() if differs]


def model_diff(a: Run, b: Run) -> list[Piece]:
    """Compare the models that were asked for, and the versions that answered. Each name is one piece."""
    pieces = []
    versions = [f" (answered by {', '.join(run.answered_by)})" if run.answered_by else "" for run in (a, b)]
    for before, after in ((a.model, b.model), (a.via, b.via), versions):
        pieces += (
            [Piece(Edit.SAME, before)] if before == after else [Piece(Edit.REMOVED, before), Piece(Edit.ADDED, after)]
        )
    return [piece for piece in pieces if piece.text]


def wording_diff(run_a: Run, run_b: Run, qid: str) -> list[PartDiff]:
    """List the parts of a question that differ. An imported run has lost the order of its options."""
    return question_diff(run_a.questions.get(qid), run_b.questions.get(qid), ordered=run_a.as_sent and run_b.as_sent)
