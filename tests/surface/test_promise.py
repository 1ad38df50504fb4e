"""A program written against a release keeps working."""

import pytest

from tests.surface.facts import NEEDS, RELEASED, facts


@pytest.fixture(scope="module")
def then_and_now(app):
    return set(RELEASED.read_text().splitlines()), facts(app)


def test_every_released_name_flag_setting_route_and_field_is_still_there(then_and_now):
    then, now = then_and_now
    assert sorted(fact for fact in then - now if NEEDS not in fact) == []


def test_nothing_released_needs_more_than_it_did(then_and_now):
    then, now = then_and_now
    assert sorted(fact for fact in now - then if NEEDS in fact and fact.partition(NEEDS)[0] in then) == []
