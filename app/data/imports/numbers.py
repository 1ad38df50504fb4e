"""The upload page's question about labels that are whole numbers: do they name classes, or count levels?"""

from dataclasses import dataclass
from itertools import groupby

from app.core.kit.inputs import text_of
from app.data.imports.roles import Choices
from jevboard.formats.hashes import pairing_hash
from jevboard.formats.limits import MAX_LEVELS
from jevboard.formats.mapping import Mapping, Values
from jevboard.formats.problems import quoted
from jevboard.formats.spelling import number_of, trim
from jevboard.formats.values import OddValue

CLASSES, SCALE, YES_NO = "classes", "scale", "yes_no"
_MEANINGS = {YES_NO: "No (0) and yes (1)", CLASSES: "Classes, which I name here", SCALE: "Levels of a scale"}


@dataclass(frozen=True)
class NumberedLabel:
    """A label whose cells are numbers. `meaning` is empty until one of `meanings` is chosen."""

    question: str
    field: str
    meanings: list[str]
    meaning: str
    cells: dict[str, OddValue]  # by the field that takes the name of the cell's class

    @property
    def options(self) -> list[tuple[str, str]]:
        return [*[("", "Choose…")] * (not self.meaning), *((one, _MEANINGS[one]) for one in self.meanings)]


def numbered_labels(odd_values: list[OddValue], mapping: Mapping, choices: Choices) -> list[NumberedLabel]:
    """List the labels to ask about, among those of a file that has no questions yet."""
    found = []
    for question, group in groupby((odd for odd in odd_values if not odd.missing), key=lambda odd: odd.question):
        # The fields go by the column, so that what was typed in them outlasts a change of the question's id.
        field = "n" + pairing_hash((mapping.labels or {}).get(question, question))[:6]
        cells = {field + pairing_hash(odd.cell)[:8]: odd for odd in group}
        numbers = {number_of(odd.cell) for odd in cells.values()}
        meanings = [*[YES_NO] * (numbers <= {0, 1}), CLASSES, *[SCALE] * (len(numbers) <= MAX_LEVELS)]
        default = "" if meanings == [CLASSES, SCALE] else meanings[0]
        chosen = text_of(choices, field)
        found.append(NumberedLabel(trim(question), field, meanings, chosen if chosen in meanings else default, cells))
    return found


def class_names(numbered: list[NumberedLabel], choices: Choices) -> Values:
    """Give the names that were typed for classes. A class with none keeps its number."""
    values: Values = {}
    for label in numbered:
        for field, odd in label.cells.items() if label.meaning == CLASSES else ():
            if name := text_of(choices, field).strip():
                values.setdefault(odd.question, {})[odd.cell] = name
    return values


def scales_among(numbered: list[NumberedLabel]) -> list[str]:
    return [label.question for label in numbered if label.meaning == SCALE]


def asks_about_numbers(numbered: list[NumberedLabel]) -> list[str]:
    return [
        f"Say below whether the numbers under {quoted(label.question)} are classes or the levels of a scale."
        for label in numbered
        if not label.meaning
    ]
