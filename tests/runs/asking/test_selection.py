"""A run's selection of rows."""

from hypothesis import given
from hypothesis import strategies as st

from app.core.db.selection import Selection, SelectionText

positions = st.lists(st.integers(0, 40), unique=True)


@given(positions, positions, positions)
def test_a_selection_has_the_rows_that_were_chosen_and_not_passed_over(chosen, first, second):
    selection = Selection.of(chosen, seal_id=7).without(first).without(second)
    stored = SelectionText().process_result_value(SelectionText().process_bind_param(selection, None), None)
    left = sorted(set(chosen) - set(first) - set(second))
    assert (list(stored.positions), len(stored), stored.seal_id) == (left, len(left), 7)
    assert stored.span == Selection.of(chosen).span


def test_the_same_rows_are_equal_however_they_were_chosen():
    assert Selection.of([5, 3, 4]).positions == Selection.of(range(7)).without([0, 1, 2, 6]).positions == range(3, 6)


def test_a_million_rows_with_an_erased_start_take_three_numbers():
    assert Selection.of(range(10**6)).without(range(1000)).lengths == [0, 1000, 999_000]
