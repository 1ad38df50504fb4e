"""Results, printed as Markdown."""

from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def print_targets(targets: Iterable[tuple[str, str, bool]]) -> None:
    """Each target with what was measured, and whether that meets it."""
    rows = [(target, measured, "met" if met else "missed") for target, measured, met in targets]
    print_table(["Target", "Measured", "Result"], rows)
