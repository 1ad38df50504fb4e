"""What a team asks of its gates."""

import difflib
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from jevboard.errors import InputError
from jevboard.evals.picks import Certified, MaxEscalation, Pick, TargetAccuracy
from jevboard.evals.questions import Questions, gated_ids

Guard = Literal["bootstrap", "holdout", "none"]
Target = Annotated[float, Field(gt=0, le=1)]

_NAMED = 12


class Goal(BaseModel):
    """A target accuracy or a maximum escalation, and/or yes precisions. Shares are fractions, 0 to 1."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    target_accuracy: Target | None = None
    max_escalation: float | None = Field(None, ge=0, le=1)
    yes_precision: list[Target] = Field([], max_length=10)
    targets: dict[str, Target] = Field({}, description="A question's own target, or as `_row` the composite's.")
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(
        {}, description="Gates set by hand, by name. Each is measured on all rows, and is never certified."
    )
    min_thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(
        {}, description="By the name of a gate or a group, a threshold that its pick is not under. It stays certified."
    )
    gated: list[str] = Field([], max_length=1000, description="Only these questions decide whether a row acts.")
    by: str | None = Field(
        None, min_length=1, description="`meta.<field>` or a question: a gate for each of its values or answers."
    )
    group_targets: dict[str, Target | None] = Field(
        {}, description="A group's own target. With null it has no gate, and always escalates."
    )
    max_missed: dict[str, dict[str, Annotated[float, Field(ge=1e-6, lt=1)]]] = Field(
        {}, description="By question and answer: of the rows that truly are this, the most acted on as something else."
    )
    escalate: Literal["auto"] | dict[str, Annotated[list[Any], Field(max_length=255)]] | None = Field(
        None, description="By question, answers that always go to a person. `auto` finds them on a third of the rows."
    )
    listed_from: list[Annotated[int, Field(ge=1, lt=2**31)]] = Field(
        [], max_length=100, description="The runs whose reports `escalate` was made from. Their rows cannot certify it."
    )
    certify: float | None = Field(None, ge=0.5, lt=1, description="The confidence level to certify the targets at.")
    guard: Guard = "bootstrap"
    resamples: int = Field(1000, ge=1, le=100_000)
    holdout: float = Field(0.3, gt=0, lt=1)
    tolerance: int = Field(0, ge=0, le=100, description="A Score within this many levels of gold is right.")
    seed: int = Field(0, ge=-(2**53), le=2**53)

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = {name: value for name, value in given.items() if value is not None}
        if not isinstance(given.get("escalate"), dict):
            given.pop("listed_from", None)
        return {"guard": "holdout"} | given if "holdout" in given else given

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.target_accuracy is not None and self.max_escalation is not None:
            raise ValueError("give target_accuracy or max_escalation, not both")
        # A page puts its own words in place of the names with an underscore, and a command its flags.
        aim = "target_accuracy or max_escalation"
        if not self.gates_rows and (self.targets or self.by):
            raise ValueError(f"{'a gate for each group' if self.by else 'an accuracy for one question'} needs {aim}")
        if not self.gates_rows and not self.max_missed:
            if self.gated:
                raise ValueError(f"choosing the questions that decide needs {aim}")
            if not self.yes_precision:
                raise ValueError(f"give {aim}, and/or yes_precision")
            if self.escalate:
                raise ValueError(f"choosing answers that always go to a person needs {aim}")
        if self.group_targets and not self.by:
            raise ValueError("group_targets needs a field or a question that says what the groups are")
        if empty := [qid for qid, limits in self.max_missed.items() if not limits]:
            raise ValueError(f"max_missed gives no answer and limit for {empty[0]!r}")
        if self.gated and (idle := [qid for qid in self.max_missed if qid not in self.gated]):
            raise ValueError(f"max_missed is set for {idle[0]!r}, so add it to the questions that decide")
        if self.certify is not None and self.max_escalation is not None:
            raise ValueError("a certified gate promises an accuracy, so it cannot go with max_escalation")
        if self.escalate == "auto" and self.target_accuracy is None:
            raise ValueError("weak options can be found only with target_accuracy")
        return self

    @property
    def gates_rows(self) -> bool:
        return self.target_accuracy is not None or self.max_escalation is not None

    @property
    def has_promises(self) -> bool:
        return bool(self.gated or self.by or self.max_missed)

    @property
    def gateless(self) -> list[str]:
        """The groups that are to have no gate."""
        return [name for name, target in self.group_targets.items() if target is None]

    def target_of(self, name: str) -> float | None:
        return self.targets.get(name, self.target_accuracy)

    def deciding(self, questions: Questions) -> list[str]:
        """Return the questions that decide a row under the goal's promises, or none if the plain gates keep them all.

        Without `gated` they are those that plain gates follow, and any whose misses are limited.
        """
        usual = gated_ids(questions) or sorted(questions)
        ids = sorted(set(self.gated) or {*usual, *self.max_missed})
        plain = not self.gated or ids == gated_ids(questions) or ids == list(questions)[:1] == usual
        return [] if plain and not self.by and not self.max_missed else ids

    def without_promises(self) -> "Goal":
        return self.model_copy(update={"gated": [], "by": None, "group_targets": {}, "max_missed": {}})

    def pick(self, target: float | None, *, yes: bool = False, lowest: float = 0.0) -> Pick:
        if target is None:  # with limits on misses alone, any accuracy will do
            limit = self.max_escalation
            return TargetAccuracy(0.0, lowest) if limit is None else MaxEscalation(limit, lowest)
        if self.certify is None:
            return TargetAccuracy(target, lowest)
        return Certified(target, self.certify, 0.5 if yes else 0.0, lowest)

    def among(self, tries: int) -> "Goal":
        """Return the goal to test one of several wordings at, so that the promise holds for whichever is chosen.

        The wordings share the chance of a wrong certificate equally, which is Bonferroni's correction.
        """
        if self.certify is None or tries < 2:
            return self
        return self.model_copy(update={"certify": 1 - (1 - self.certify) / tries})

    def guard_field(self) -> dict[str, Any]:
        """Return the contract's `guard`."""
        if self.guard == "none":
            return {"method": "none"}
        size = {"resamples": self.resamples} if self.guard == "bootstrap" else {"fraction": self.holdout}
        return {"method": self.guard, **size, "seed": self.seed}

    def stated(self) -> dict[str, Any]:
        """Return the fields that bear on the result, from which the same goal can be made again."""
        unused = {"bootstrap": {"holdout"}, "holdout": {"resamples"}, "none": {"holdout", "resamples", "seed"}}
        fields = self.model_dump(include=set(Goal.model_fields) - unused[self.guard], exclude_none=True)
        return {name: value for name, value in fields.items() if value not in ([], {})}


def require_known(said: str, given: Collection[str], known: Collection[str], what: str, hint: str = "") -> None:
    """Refuse a name that is not among the `known`, and suggest the nearest. `said` leads up to it in the sentence."""
    for name in (name for name in given if name not in known):
        shown = ", ".join(list(known)[:_NAMED]) + f" and {len(known) - _NAMED:,} more" * (len(known) > _NAMED)
        near = "".join(f" Did you mean {each!r}?" for each in difflib.get_close_matches(name, known, 1))
        raise InputError(f"{said} {name!r}, but {what} are {shown}.{near or hint}")
