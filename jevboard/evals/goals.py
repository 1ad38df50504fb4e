"""What a team asks of its gates."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from jevboard.evals.picks import Certified, MaxEscalation, Pick, TargetAccuracy

Guard = Literal["bootstrap", "holdout", "none"]
Target = Annotated[float, Field(gt=0, le=1)]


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
        if not self.gates_rows and (self.targets or not self.yes_precision):
            needed = "target_accuracy or max_escalation"
            raise ValueError(f"targets needs {needed}" if self.targets else f"give {needed}, and/or yes_precision")
        if self.certify is not None and self.max_escalation is not None:
            raise ValueError("certify needs an accuracy or precision target, so it cannot go with max_escalation")
        if self.escalate == "auto" and self.target_accuracy is None:
            raise ValueError("escalate can be auto only with target_accuracy")
        if self.escalate and not self.gates_rows:
            raise ValueError("escalate needs target_accuracy or max_escalation")
        return self

    @property
    def gates_rows(self) -> bool:
        return self.target_accuracy is not None or self.max_escalation is not None

    def target_of(self, name: str) -> float | None:
        return self.targets.get(name, self.target_accuracy)

    def pick(self, target: float | None, *, yes: bool = False) -> Pick:
        if target is None:
            return MaxEscalation(self.max_escalation or 0.0)
        if self.certify is None:
            return TargetAccuracy(target)
        return Certified(target, self.certify, shares_from=0.5 if yes else 0.0)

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
