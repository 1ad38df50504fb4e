"""What features ask to have done in the background."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

# How many turns in a row may raise, or die with their worker, before the task gives up on that record.
MOST_FAILED_TURNS = 5
GAVE_UP = "The worker failed on this again and again. Its log says why."


@dataclass(frozen=True)
class Turn:
    """One turn of a task on the record whose id is `subject`. A `lane` has one turn at a time in the whole cluster."""

    task: str
    subject: int
    lane: str
    delay: float = 0.0


Step = Callable[[int], None]
Reconciler = Callable[[], Iterable[Turn]]


class Task(NamedTuple):
    work: Step
    give_up: Step


TASKS: dict[str, Task] = {}
RECONCILERS: list[Reconciler] = []


def task(name: str, give_up: Step) -> Callable[[Step], Step]:
    """Register a function of one id. It may run twice. Its name is stored with waiting turns, so never change it.

    After MOST_FAILED_TURNS, `give_up` is called in its place. That must record an error where a person will see it,
    and leave the record no longer due.
    """

    def register(function: Step) -> Step:
        TASKS[name] = Task(function, give_up)
        return function

    return register


def reconciler(function: Reconciler) -> Reconciler:
    """Register a function that one worker calls every few seconds.

    It does any brief housekeeping, and gives the turns that are due; those not already waiting or running are enqueued.
    """
    RECONCILERS.append(function)
    return function
