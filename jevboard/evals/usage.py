"""What the answers of a run cost, whoever paid for them."""

from dataclasses import dataclass

import numpy as np

from jevboard.evals.arrays import Floats, Ints, Mask
from jevboard.evals.outcomes import Outcomes
from jevboard.evals.questions import estimated_tokens, json_chars, near_budget_chars


@dataclass(frozen=True)
class Latency:
    """Seconds for a call."""

    mean: float
    median: float
    p95: float


@dataclass(frozen=True)
class Usage:
    """`unmetered` calls reported no tokens. `near_limit` and `rejected` count rows.

    `cost` leaves the unmetered calls out, and `unmetered_cost` estimates them from the size of the rows.
    """

    calls: int
    input_tokens: int
    cost: float
    unmetered: int
    near_limit: int
    rejected: int
    latency: Latency | None
    unmetered_cost: float = 0.0

    @property
    def whole_cost(self) -> float:
        return self.cost + self.unmetered_cost

    @property
    def cost_of_a_call(self) -> float:
        return self.whole_cost / max(self.calls, 1)


def cost_of(tokens: float, price_per_million: float) -> float:
    return tokens / 1_000_000 * price_per_million


def summarize_usage(outcomes: Outcomes, tokens: Ints, seconds: Floats, rejected: int, price: float) -> Usage:
    """Add up a run's calls. `tokens` (negative if unmetered) and `seconds` (NaN if unknown) have an entry for each."""
    total = int(tokens[tokens > 0].sum(dtype=np.int64))
    timed = seconds[~np.isnan(seconds)]
    latency = Latency(float(timed.mean()), *np.quantile(timed, [0.5, 0.95]).tolist()) if len(timed) else None
    near = int(near_budget(outcomes).sum())
    unmetered = int((tokens < 0).sum())
    estimate = cost_of(unmetered * _tokens_a_call(outcomes), price) if unmetered else 0.0
    return Usage(len(tokens), total, cost_of(total, price), unmetered, near, rejected, latency, estimate)


def _tokens_a_call(outcomes: Outcomes) -> int:
    asked = sum(json_chars(one.question) * int(outcomes.asked(qid).sum()) for qid, one in outcomes.columns.items())
    return estimated_tokens((int(outcomes.chars.clip(0).sum(dtype=np.int64)) + asked) // max(len(outcomes), 1))


def near_budget(outcomes: Outcomes) -> Mask:
    """Mark the rows whose state and asked questions come within 10% of a token budget."""
    columns = list(outcomes.columns.values())
    near = outcomes.chars >= near_budget_chars(column.question for column in columns)
    for row in np.flatnonzero(near):
        asked = [column.question for column in columns if column.gold[row] >= 0 or outcomes.source.unlabeled]
        near[row] = bool(asked) and outcomes.chars[row] >= near_budget_chars(asked)
    return near
