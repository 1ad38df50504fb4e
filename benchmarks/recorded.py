"""What the statistical benchmarks share: recorded Jev answers as populations."""

import gzip
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jev_eval.analysis import score_records  # type: ignore[import-untyped]
from jev_eval.score import Scored  # type: ignore[import-untyped]

from jevboard.evals.outcomes import Column
from jevboard.formats.cache_outcomes import score_cache

DATA = Path(os.environ.get("JEVBOARD_TEST_SHARED", Path(__file__).parents[2] / "shared")) / "data"
Record = dict[str, Any]


@dataclass(frozen=True)
class Population:
    """One question's answers, standing in for all traffic: as our column, and as jev-eval scores them."""

    column: Column
    items: list[Scored]

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Population":
        qid = records[0]["id"]
        return cls(score_cache(records).outcomes.columns[qid], score_records(records).items[qid])

    def __len__(self) -> int:
        return len(self.items)

    def truth(self, threshold: float) -> tuple[float, float]:
        """The true accuracy and coverage of a threshold, applied as a reader does."""
        covered = self.column.confidence >= threshold
        return float((self.column.miss[covered] == 0).mean()), float(covered.mean())


def recorded(name: str, qid: str | None = None) -> list[Record]:
    """A recorded set's cache records, for one question or all. Exits, saying why, where the set is absent."""
    path = DATA / name / "run.jsonl.gz"
    if not path.exists():
        print(f"Skipped: the recorded set {name} is not in a shared folder beside the checkout.")
        raise SystemExit(0)
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [record for record in map(json.loads, lines) if qid in (None, record["id"])]
