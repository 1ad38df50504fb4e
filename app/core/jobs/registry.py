"""What features ask to have done in the background."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Turn:
    """One turn of a task on one record. Turns in the same `lane` run one at a time in the whole cluster.

    Past `timeout` seconds its worker is taken for dead and the lane is freed, so the task must have stopped by then.
    """

    task: str
    subject: int
    lane: str
    timeout: float
    delay: float = 0.0
    attempt: int = 0  # a turn that is waiting or running stands in the way of another only within one attempt


Task = Callable[[int], None]
Reconciler = Callable[[], Iterable[Turn]]

TASKS: dict[str, Task] = {}
RECONCILERS: list[Reconciler] = []


def task(name: str) -> Callable[[Task], Task]:
    """Register a function of one id. It may run twice. Its name is stored with waiting turns, so never change it."""

    def register(function: Task) -> Task:
        TASKS[name] = function
        return function

    return register


def reconciler(function: Reconciler) -> Reconciler:
    """Register a function that one worker calls every few seconds.

    It does any brief housekeeping, and gives the turns that are due; those not already waiting or running are enqueued.
    """
    RECONCILERS.append(function)
    return function
