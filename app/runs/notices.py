"""What a reader of a run must be told, on its pages and in the API alike."""

from app.db.tables.runs import Run, RunKind


def warnings_of(run: Run) -> list[str]:
    if len(run.answered_by) > 1:
        return [
            f"The model changed in mid-run: {' and '.join(run.answered_by)} both answered. "
            "The run cannot be published as it is; ask it again under the current version."
        ]
    if run.kind != RunKind.IMPORT and run.version and not run.answered_by and run.rows_done > run.rows_rejected:
        return ["The server does not say which version answered, so a change of model cannot be seen."]
    return []
