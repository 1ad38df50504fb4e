"""The upload page's table of the cells that are no labels, and the value mapping that is chosen in it."""

from dataclasses import dataclass
from typing import Any

from app.core.kit.inputs import text_of
from app.core.kit.wording import gist
from app.data.imports.roles import Choices
from jevboard.evals.questions import Questions, golds_of, label_name
from jevboard.formats.hashes import pairing_hash
from jevboard.formats.mapping import Values
from jevboard.formats.problems import listed
from jevboard.formats.spelling import meaning
from jevboard.formats.values import LabelCells, OddValue

_NO_LABEL = "none"


@dataclass(frozen=True)
class ValueChoice:
    """The menu for one cell. `labels` are what it may stand for, by their values in the form; `chosen` may be empty."""

    odd: OddValue
    field: str
    labels: dict[str, Any]
    chosen: str

    @property
    def options(self) -> list[tuple[str, str]]:
        names = [
            (one, "No label" if label is None else gist(label_name(label), 60)) for one, label in self.labels.items()
        ]
        return [("", "Choose…"), *names]


def value_choices(
    odd_values: list[OddValue], questions: Questions | None, earlier: Values, choices: Choices
) -> list[ValueChoice]:
    """Offer a menu for each cell. It starts at what the cell stood for in `earlier` files."""
    offered, cells = [], LabelCells(questions, earlier)
    for odd in odd_values:
        column = cells.column(odd.question)
        known = column.maps(odd.cell)
        if not (questions or odd.missing or known):
            continue
        before = column.mapped(odd.cell) if known else None
        golds = golds_of(questions[odd.question]) if questions else [odd.cell.strip()]
        if before is not None and meaning(before) not in map(meaning, golds):
            golds = [before, *golds]
        labels = {_NO_LABEL: None} | {str(index): gold for index, gold in enumerate(golds)}
        # The choices travel in the address, so they are short. One is void under other questions.
        field = "v" + pairing_hash([odd.question, odd.cell, golds])[:10]
        chosen = text_of(choices, field)
        if before is not None:
            default = str(list(map(meaning, golds)).index(meaning(before)))
        else:
            default = _NO_LABEL if known or (odd.missing and questions) else ""
        offered.append(ValueChoice(odd, field, labels, chosen if chosen in labels else default))
    return offered


def chosen_values(offered: list[ValueChoice], questions: Questions | None, earlier: Values) -> Values:
    """Build the mapping's `values` from the menus, without the missing values that the reader handles itself."""
    values: Values = {}
    for one in offered:
        by_itself = questions and one.odd.missing and one.chosen == _NO_LABEL and one.odd.question not in earlier
        if one.chosen and not by_itself:
            values.setdefault(one.odd.question, {})[one.odd.cell] = one.labels[one.chosen]
    return values


def asks_about(offered: list[ValueChoice]) -> list[str]:
    """Ask about cells such as NA: with no questions, nothing tells whether they are labels."""
    cells = dict.fromkeys(one.odd.cell for one in offered if one.odd.missing and not one.chosen)
    return [f"Say below whether {listed(cells)} is a label, or means that the row has none."] if cells else []
