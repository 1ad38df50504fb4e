"""The confusion table, arranged for a page: a matrix for a few labels, and lists for many."""

from collections import Counter
from dataclasses import dataclass

from jevboard.evals.intervals import Share
from jevboard.evals.report import Confusion

_MATRIX_LABELS = 12
_MIX_UPS = 100


@dataclass(frozen=True)
class LabelLine:
    name: str
    recall: Share
    precision: Share
    mistaken_for: Confusion | None


@dataclass(frozen=True)
class ConfusionTable:
    """`names` can be answered. `lines` are in the question's order for a matrix, or else the most missed first."""

    matrix: bool
    names: list[str]
    counts: dict[tuple[str, str], int]
    lines: list[LabelLine]
    mix_ups: list[Confusion]


def arrange(names: list[str], cells: list[Confusion]) -> ConfusionTable:
    counts = {(cell.gold, cell.predicted): cell.count for cell in cells}
    gold: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    for cell in cells:
        gold[cell.gold] += cell.count
        predicted[cell.predicted] += cell.count
    mix_ups = sorted((cell for cell in cells if cell.gold != cell.predicted), key=lambda cell: -cell.count)
    worst = {cell.gold: cell for cell in reversed(mix_ups)}
    lines = []
    for name in dict.fromkeys([*names, *gold]):
        hits = counts.get((name, name), 0)
        lines.append(LabelLine(name, Share.of(hits, gold[name]), Share.of(hits, predicted[name]), worst.get(name)))
    if not (matrix := len(names) <= _MATRIX_LABELS):
        lines = sorted((line for line in lines if gold[line.name] or predicted[line.name]), key=_most_missed_first)
    return ConfusionTable(matrix, names, counts, lines, mix_ups[:_MIX_UPS])


def _most_missed_first(line: LabelLine) -> int:
    return line.recall.hits - line.recall.n
