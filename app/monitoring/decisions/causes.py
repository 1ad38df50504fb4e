"""Why decisions were lost on the way, and why a service may have done other than its revision says."""

from collections import Counter
from enum import StrEnum

from pydantic import BaseModel

from app.monitoring.decisions.tallies import Tally
from jevboard.evals.applying import Reason


class SpanLoss(StrEnum):
    CUT = "cut"
    HIDDEN = "hidden"
    SAMPLED = "sampled"
    REFUSED = "refused"
    EXPORT_REFUSED = "export_refused"


_BY_CLIENTS = "dropped"
WHY_LOST: dict[str, str] = {
    _BY_CLIENTS: "A client could not send them in time, or they were refused. Its log says which.",
    SpanLoss.CUT: (
        "Spans were cut short, which keeps long texts out of every audit. "
        "Raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT, and any other limit on a span's attributes."
    ),
    SpanLoss.HIDDEN: (
        "Spans had their input or output hidden. Unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS."
    ),
    SpanLoss.SAMPLED: "Spans were sampled out, going by the rate that the others state. Export every call to Jev.",
    SpanLoss.REFUSED: "Spans could not be stored as decisions. The exporter's log says why.",
    SpanLoss.EXPORT_REFUSED: "Whole exports were refused, and each counts as one. The exporter's log says why.",
}

_OWN_RULE = "It may apply a gate of its own, an older revision, or the top probability in place of the confidence."
_WHY_DISAGREED: dict[str, str] = {
    Reason.CONFIDENT: (
        "The service escalated what the revision handles. It may only be trying the gate out, have no current "
        "gates, decide without the row's fields, or add rules of its own."
    ),
    Reason.BELOW_GATE: f"The service handled answers under the gate. {_OWN_RULE}",
    Reason.UNANSWERED: (
        "The service acted without a usable answer. It may use the top probability where there is no confidence, or "
        "log other answers than it read."
    ),
    Reason.ALWAYS_ESCALATE: "The service handled options that always escalate. It may ignore that list.",
    Reason.MODEL_CHANGED: (
        "The service handled answers of a version that was not measured. "
        "Its client may be old, or only warn of a model change."
    ),
    Reason.PAUSED: (
        "The service acted while the channel was paused. It may not have fetched the pause yet, or may not obey one."
    ),
    Reason.NO_GATE: (
        "The service handled a row although the revision has no gate for it or its group. It may follow another gate, "
        "or leave the group's field out of its log."
    ),
    Reason.NO_THRESHOLDS: "The service acted under no revision. It may ask another wording, or log to another channel.",
}


class Cause(BaseModel):
    """`why` is the likely cause, in words."""

    name: str
    decisions: int
    why: str


def why_disagreed(reason: str) -> str:
    """Give the likely cause of a disagreement with a revision that gave this reason."""
    return _WHY_DISAGREED.get(reason, f"The service handled what the revision escalates. {_OWN_RULE}")


def causes_of(tally: Tally) -> tuple[list[Cause], list[Cause]]:
    """List the disagreements, named by the revision's reason, and the losses. The commonest come first."""
    lost = tally.lost_spans + Counter({_BY_CLIENTS: tally.dropped - tally.lost_spans.total()})
    return (
        [Cause(name=name, decisions=n, why=why_disagreed(name)) for name, n in tally.disagreements.most_common()],
        [Cause(name=name, decisions=n, why=WHY_LOST[name]) for name, n in lost.most_common()],
    )
