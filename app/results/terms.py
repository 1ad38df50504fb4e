"""What a comparison is asked for with."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query

from app.kit.lookup import Id
from jevboard.evals.samples import WRONG


@dataclass(frozen=True)
class Terms:
    a: Annotated[Id, Query(description="The run to compare against.")]
    b: Annotated[Id, Query(description="The candidate.")]
    tolerance: Annotated[int, Query(ge=0, lt=WRONG, description="Levels by which a Score may be off.")] = 0
    target: Annotated[float, Query(gt=0, le=1, description="The accuracy at which coverage is compared.")] = 0.95
    gate: Annotated[
        float | None, Query(ge=0, le=1, description="The gate that rows may cross; a's at the target by default.")
    ] = None


QueryTerms = Annotated[Terms, Depends()]
