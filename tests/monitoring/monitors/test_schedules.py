from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from app.core.kit.schedules import PRESETS, Cron, Timezone, in_words, next_tick

NEW_YORK = "America/New_York"


def ticks(cron, zone, start, count):
    moments = [datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)]
    for _ in range(count):
        moments.append(next_tick(cron, zone, moments[-1]))
    return [f"{moment.astimezone(ZoneInfo(zone)):%d %H:%M %z}" for moment in moments[1:]]


def test_a_daily_tick_keeps_its_hour_on_the_wall_clock():
    assert ticks("0 6 * * *", "Europe/Berlin", "2027-03-27T00:00", 2) == ["27 06:00 +0100", "28 06:00 +0200"]
    assert ticks("0 6 * * *", "Europe/Berlin", "2027-10-30T00:00", 2) == ["30 06:00 +0200", "31 06:00 +0100"]


def test_a_time_that_the_clocks_skip_fires_once_they_have_jumped():
    assert ticks("30 2 * * *", NEW_YORK, "2027-03-13T12:00", 2) == ["14 03:00 -0400", "15 02:30 -0400"]


def test_a_time_that_the_clocks_repeat_fires_once():
    assert ticks("30 1 * * *", NEW_YORK, "2027-11-06T12:00", 2) == ["07 01:30 -0400", "08 01:30 -0500"]
    assert ticks("45 1 * * *", "Australia/Lord_Howe", "2027-04-03T12:00", 2) == ["04 01:45 +1100", "05 01:45 +1030"]


@pytest.mark.parametrize("cron", ["0 * * * *", "0 0-23 * * *", "0 0 * * * *"])
def test_an_hourly_tick_keeps_its_pace_through_the_repeated_hour(cron):
    assert ticks(cron, NEW_YORK, "2027-11-07T00:30", 3) == ["07 01:00 -0400", "07 01:00 -0500", "07 02:00 -0500"]


def test_six_fields_have_the_seconds_first():
    assert next_tick("15 0 6 * * *", "UTC", datetime(2027, 1, 1, tzinfo=UTC)) == datetime(2027, 1, 1, 6, 0, 15, 0, UTC)


@given(
    st.sampled_from([*PRESETS, "0 0 * * *", "*/20 1,2 * * *", "*/2 * * * * *"]),
    st.sampled_from([NEW_YORK, "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]),
    st.datetimes(datetime(2027, 1, 1), datetime(2028, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
)
@pytest.mark.slow
def test_the_next_tick_is_later_and_within_a_month(cron, zone, after):
    assert 0 < (next_tick(cron, zone, after) - after).total_seconds() <= 32 * 86400


@pytest.mark.parametrize(
    "cron",
    ["", "daily", "* * * *", "* * * * * * *", "61 * * * *", "0 0 30 2 *", "*/0 * * * *", "R R * * *", "H * * * *"],
)
def test_what_is_no_schedule_is_refused(cron):
    with pytest.raises(ValidationError):
        TypeAdapter(Cron).validate_python(cron)


@given(
    st.lists(st.text("0123456789*/-,#?LWlfrisat\x00", min_size=1, max_size=4) | st.just("*"), min_size=5, max_size=6)
)
def test_an_expression_that_is_accepted_has_a_next_tick(fields):
    try:
        cron = TypeAdapter(Cron).validate_python(" ".join(fields))
    except ValidationError:
        return
    assert next_tick(cron, NEW_YORK, after := datetime.now(UTC)) > after


def test_a_zone_is_known_by_name_in_any_case():
    assert TypeAdapter(Timezone).validate_python("europe/berlin") == "Europe/Berlin"
    for name in ("Mars/Olympus", "../UTC", "Europe", ""):
        with pytest.raises(ValidationError, match="IANA"):
            TypeAdapter(Timezone).validate_python(name)


def test_a_daily_schedule_is_put_in_words():
    assert in_words("5 18 * * *") == "Every day at 18:05"
    assert in_words("5 18 * * 2") is None
