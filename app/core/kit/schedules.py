"""When a monitor ticks or an audit is drawn: a cron expression, read on the wall clock of a time zone."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from croniter import croniter
from pydantic import AfterValidator, Field

from app.core.db.tables.base import now

PRESETS = {
    "0 6 * * *": "Every day at 06:00",
    "0 6 * * 1-5": "Every weekday at 06:00",
    "0 6 * * 1": "Every Monday at 06:00",
    "0 6 1 * *": "On the 1st of each month at 06:00",
    "0 */6 * * *": "Every 6 hours",
    "0 * * * *": "Every hour",
}
_HOW = "give five fields (minute, hour, day, month, weekday), such as 0 6 * * *, or six with the seconds first"
# croniter draws R anew each time that it reads the expression, which would let one day's tick fire twice.
_RANDOM = re.compile(r"(^|[ ,])r", re.IGNORECASE)


@cache
def zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def next_tick(cron: str, timezone: str, after: datetime) -> datetime:
    """Return the first tick later than `after`.

    As in cron itself, a set hour that the clocks skip fires when they have jumped, and one that they repeat fires the
    first time. A schedule for every hour keeps its pace through both.
    """
    zone = ZoneInfo(timezone)
    ticks = croniter(cron, after.astimezone(zone), second_at_beginning=True)
    every_hour = ticks.expanded[1] == ["*"] or len(ticks.expanded[1]) == 24
    while True:
        tick: datetime = ticks.get_next(datetime).astimezone(UTC)
        if tick > after and (every_hour or not tick.astimezone(zone).fold):
            return tick


def upcoming(cron: str, timezone: str, count: int = 3) -> list[datetime]:
    """List the next few ticks, on the zone's clock."""
    ticks = [now()]
    for _ in range(count):
        ticks.append(next_tick(cron, timezone, ticks[-1]))
    return [tick.astimezone(ZoneInfo(timezone)) for tick in ticks[1:]]


def period_of(cron: str, timezone: str) -> timedelta:
    """Give the mean time between the next few dozen ticks."""
    first, *later = upcoming(cron, timezone, 36)
    return (later[-1] - first) / len(later)


def ticks_a_year(cron: str, timezone: str) -> int:
    return max(1, round(timedelta(days=365) / period_of(cron, timezone)))


def in_words(cron: str) -> str | None:
    """Say a schedule in words, if it is a preset or a daily time."""
    if daily := re.fullmatch(r"(\d+) (\d+) \* \* \*", cron):
        return f"Every day at {int(daily[2]):02}:{int(daily[1]):02}"
    return PRESETS.get(cron)


def _is_cron(text: str) -> str:
    cron = " ".join(text.split())
    if len(cron.split()) not in (5, 6) or not cron.isascii() or _RANDOM.search(cron):
        raise ValueError(_HOW)
    try:
        ticks = croniter(cron, now(), second_at_beginning=True)
    except (ValueError, ArithmeticError, LookupError):
        raise ValueError(f"a field cannot be read or is out of range; {_HOW}") from None
    try:
        ticks.get_next(datetime)
    except (ValueError, ArithmeticError, LookupError):
        raise ValueError("that date never comes; check the day and the month") from None
    return cron


def _is_zone(text: str) -> str:
    for zone in zones():
        if zone.lower() == text.strip().lower():
            return zone
    raise ValueError("give a time zone by its IANA name, such as Europe/Berlin or UTC")


Cron = Annotated[str, Field(max_length=200, examples=["0 6 * * *"]), AfterValidator(_is_cron)]
Timezone = Annotated[str, Field(max_length=100, examples=["Europe/Berlin"]), AfterValidator(_is_zone)]
