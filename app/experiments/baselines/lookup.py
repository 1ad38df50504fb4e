from typing import Annotated

from fastapi import Depends

from app.core.db.tables.baselines import Baseline
from app.core.kit.lookup import from_path
from app.experiments.baselines.service import stored


def _stored(baseline: Annotated[Baseline, from_path(Baseline, "baseline_id")]) -> Baseline:
    return stored(baseline)


PathBaseline = Annotated[Baseline, Depends(_stored)]
