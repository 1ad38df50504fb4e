import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.kit.numbers import amount, amount_as_typed, share, shares
from jevboard.errors import InputError


@pytest.mark.parametrize(
    ("meant", "spellings"),
    [
        (50_000, ["50000", "50,000", "50 000", "50\u202f000", "50'000", "50k", "50 K", "0.05m", "5e4", "50.000,00"]),
        (1_200_000.5, ["1,200,000.50", "1.200.000,5", "12,00,000.5", "USD 1 200 000,50"]),
        (0.4, ["$0.40", "0,40 €", ".4", "\uff10.\uff14"]),
        (0.125, ["0,125", "0.125"]),
        (1234.567, ["1234.567", "1234,567"]),
        (1500, ["1,5k", "1.5k"]),
    ],
)
def test_an_amount_is_read_as_people_type_it(meant, spellings):
    assert [amount(typed, "The cost") for typed in spellings] == [meant] * len(spellings)


def test_a_point_before_three_digits_parts_thousands_in_a_count_and_is_asked_about_in_money():
    assert amount("50.000", "Rows", whole=True) == 50_000
    with pytest.raises(InputError, match=r"The cost could be read in two ways\. Type 50000 or 50\."):
        amount("50.000", "The cost")
    with pytest.raises(InputError, match="Rows must be a whole number"):
        amount("2.5", "Rows", whole=True)


@pytest.mark.parametrize(
    "typed", ["", "k", "many", "-1", "nan", "inf", "1e13", "1e999", "1,2,3", "1.2.3", "5 0", "1_0"]
)
def test_what_is_no_amount_is_refused_by_name(typed):
    with pytest.raises(InputError, match="The cost must be a number"):
        amount(typed, "The cost")


@given(st.floats(0, 1e12) | st.integers(0, 10**6).map(lambda thousandths: thousandths / 1000))
def test_an_amount_survives_the_trip_through_a_form(value):
    assert amount(amount_as_typed(value), "The cost") == value


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("95", 0.95), (" 95 % ", 0.95), ("0.95", 0.95), ("97,3", 0.973), ("99.125", 0.99125), ("1", 1), ("0.5%", 0.005)],
)
def test_a_share_is_read_as_people_type_it(typed, meant):
    assert share(typed, "The target") == meant


@pytest.mark.parametrize("typed", ["0", "101", "-5", "high", "nan", "snan", "inf", "1e999999999", "%", "9\x005"])
def test_what_is_no_share_is_refused_by_name(typed):
    with pytest.raises(InputError, match="The target must be a percentage"):
        share(typed, "The target")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("97,5", [0.975]),
        ("97,5 %, 90", [0.975, 0.9]),
        ("0,95; 0,7", [0.95, 0.7]),
        ("90%,70%", [0.9, 0.7]),
        ("0.9,0.7", [0.9, 0.7]),
        ("90,80,70,", [0.9, 0.8, 0.7]),
        ("", []),
    ],
)
def test_a_list_of_shares_is_read_as_people_type_it(typed, meant):
    assert shares(typed, "A precision") == meant


@pytest.mark.parametrize("typed", ["99,95", "97,5,90"])
def test_a_comma_that_could_mean_either_is_asked_about(typed):
    with pytest.raises(InputError, match="could be read in two ways"):
        shares(typed, "A precision")
