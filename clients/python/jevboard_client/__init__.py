"""Apply the gates that a Jevboard serves to Jev's replies, and log the decisions."""

from ._gates import Gates
from ._rules import Decision, QuestionDecision, Reason

__all__ = ["Decision", "Gates", "QuestionDecision", "Reason"]
