"""Telling one bad row from a bad server."""

import random
import time
from dataclasses import dataclass, field

from jevboard.jev.faults import PassingFault, RequestRejected, RunFault

ATTEMPTS = 8
OUTAGE_SECONDS = 60.0
_OUTAGE_ROWS = 8  # different rows that fail with no success between them
_DOUBTFUL_ROWS = 25
_THROTTLED_PATIENCE = 10  # a server that says 429 is there, so it is waited for this many times as long
_IS_IT_UP = "Check that it is up and that TYPESAFE_AI_BASE_URL is right."


def backoff(failures: int) -> float:
    return min(0.25 * 2.0 ** min(failures - 1, 10), 4.0) * random.uniform(0.75, 1.0)


@dataclass
class Health:
    """What a run has learnt about its endpoint. Every field is plain JSON, so it can be stored and picked up again.

    `warm`: the server has answered since the run started or resumed. `proven`: these questions have answers, new or
    reused. `attempts` counts the failures of rows still to be retried. The rest count from the last success:
    `failing` lists the rows that have failed since, and `in_doubt` says that they cannot tell whose fault that is.
    """

    warm: bool = False
    proven: bool = False
    attempts: dict[str, int] = field(default_factory=dict)
    rows_failing: int = 0
    failing: list[str] = field(default_factory=list)
    in_doubt: bool = False
    doubtful: int = 0
    failures: int = 0
    failing_since: float | None = None
    last_fault: str | None = None
    versions_tried: list[str] = field(default_factory=list)  # as the name to ask for; see `Pinning`

    @property
    def outage(self) -> bool:
        return self.in_doubt or self.rows_failing >= (_OUTAGE_ROWS if self.proven or self.warm else 1)

    def answered(self, key: str) -> None:
        self.proven = True
        self.doubtful = 0
        self.reached(key)

    def rejected(self, key: str, fault: RequestRejected) -> None:
        self.reached(key)
        self.doubtful += fault.doubtful
        if self.doubtful >= _DOUBTFUL_ROWS and not self.proven:
            raise RunFault(
                f"The first {_DOUBTFUL_ROWS} rows were all refused ({fault}). "
                "Check TYPESAFE_AI_BASE_URL, the model name, the questions and any proxy on the way."
            )

    def failed(self, key: str, fault: PassingFault, patience: float) -> bool:
        """Note a fault, and say whether to try the row again.

        Raise RunFault once an outage has lasted `patience` seconds.

        A failure counts against its row only while the server is answering others, and the last one only if it has
        answered since the one before.
        """
        self.failing_since = self.failing_since or time.time()
        self.last_fault = str(fault)
        self.rows_failing += key not in self.attempts
        self.attempts.setdefault(key, 0)
        if key not in self.failing:
            self.failing.append(key)
        elif not fault.throttled and max(self.attempts[key], self.failures) >= ATTEMPTS - 1:
            self.in_doubt = True
        if self.outage or fault.throttled:
            self.failures += 1
            down = time.time() - self.failing_since
            if self.failures > 2 and down >= patience * (_THROTTLED_PATIENCE if fault.throttled else 1):
                advice = "Check the account's limits." if fault.throttled else _IS_IT_UP
                raise RunFault(f"Jev has not answered for {down:.0f} seconds ({fault}). {advice}")
            return True
        self.attempts[key] += 1
        if self.attempts[key] < ATTEMPTS:
            return True
        del self.attempts[key]
        return False

    def reached(self, key: str) -> None:
        self.warm = True
        self.attempts.pop(key, None)
        self.rows_failing = self.failures = 0
        self.failing, self.in_doubt = [], False
        self.failing_since = self.last_fault = None
