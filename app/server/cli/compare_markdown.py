"""`jevboard compare --markdown`: a comparison as a comment on a pull request."""

import re
from collections.abc import Mapping, Sequence

from app.server.cli.output import percent
from jevboard.evals.compare import Finding, QuestionComparison
from jevboard.evals.regression import Regression


def markdown(
    headline: Sequence[str], sides: Sequence[str], questions: Mapping[str, QuestionComparison], result: Regression
) -> list[str]:
    target = next((f"{found.target * 100:g}%" for found in questions.values()), "")
    headings = [
        "Question",
        "Verdict",
        "Accuracy",
        "Change, in points",
        "Fixes",
        "Breaks",
        "Paired",
        f"Coverage at {target}",
    ]
    lines = [f"### {_text(headline[0])}", "", *(f"- {_text(line)}" for line in (*headline[1:], *sides)), ""]
    lines += _table(headings, [_question(qid, found, result) for qid, found in questions.items()])
    if result.gates:
        rows = [
            [
                _text(gate.name),
                "**coverage dropped**" if gate.dropped else "kept",
                str(gate.threshold),
                " → ".join(percent(covered / gate.paired) for covered in gate.covered),
                f"{gate.paired:,}",
            ]
            for gate in result.gates
        ]
        lines += ["", *_table(["Live gate", "Verdict", "Threshold", "Coverage", "Paired"], rows)]
    return [*lines, *(line for warning in result.warnings for line in ("", f"> {_text(warning)}"))]


def _question(qid: str, found: QuestionComparison, result: Regression) -> list[str]:
    name = _text(qid) + " (reworded)" * (found.reworded and found.paired > 0)
    if not found.paired:
        return [name, found.verdict, *"----", "0", "-"]
    alone = "worse alone, noise among all" if found.verdict == Finding.WORSE else found.verdict
    low, high = found.difference_range
    return [
        name,
        "**worse**" if qid in result.worse else alone,
        " → ".join(map(percent, found.accuracy)),
        f"{(found.difference or 0) * 100:+.1f} ({low * 100:+.1f} to {high * 100:+.1f})",
        *(f"{rows:,}" for rows in (found.fixes, found.breaks, found.paired)),
        " → ".join(percent(gate.coverage) if gate else "no gate" for gate in found.gates),
    ]


def _table(headings: list[str], rows: list[list[str]]) -> list[str]:
    rule = ["---"] * 2 + ["--:"] * (len(headings) - 2)
    return [f"| {' | '.join(row)} |" for row in (headings, rule, *rows)]


def _text(text: str) -> str:
    """Escape a user's text, so that it cannot make a link, a tag, a mention or another cell."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&#$]", r"\\\g<0>", text)
    return re.sub(r"@|:(?=//)|(?<=www)\.", r"\g<0>&#8203;", escaped)
