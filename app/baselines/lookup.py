from typing import Annotated

from fastapi import Depends

from app.baselines.service import stored
from app.db.tables.baselines import Baseline
from app.kit.lookup import from_path


def _stored(baseline: Annotated[Baseline, from_path(Baseline, "baseline_id")]) -> Baseline:
    return stored(baseline)


PathBaseline = Annotated[Baseline, Depends(_stored)]
