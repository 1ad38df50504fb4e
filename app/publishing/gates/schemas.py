from typing import Any

from pydantic import BaseModel

from app.publishing.gates.cascade import Whole
from app.publishing.gates.explorer import Costs, Focus, Group
from jevboard.evals.curves import Point
from jevboard.evals.goals import Goal
from jevboard.evals.recommend import Gate


class RecommendationOut(BaseModel):
    """`document` is the file that publishing would write, and `refusals` say why it could not be published."""

    gates: list[Gate]
    limiting_question: str | None
    partial: bool
    refusals: list[str]
    warnings: list[str]
    document: dict[str, Any]


class Exploration(Focus, Goal):
    pass


class ExplorationOut(BaseModel):
    """All but `gate` is measured on all rows, with no guard. `goal` publishes the chosen threshold as that gate."""

    gate: Gate
    chosen: Point
    points: list[Point]
    by_option: list[Group]
    by_slice: list[Group]
    costs: Costs | None
    cascade: Whole | None
    goal: dict[str, Any] | None
