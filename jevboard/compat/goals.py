"""Making a goal from a caller's arguments."""

from typing import Any

from pydantic import ValidationError

from jevboard.errors import InputError
from jevboard.evals.goals import Goal


def goal_of(**fields: Any) -> Goal:
    """Make a Goal, or raise an InputError that names each wrong field."""
    try:
        return Goal(**fields)
    except ValidationError as error:
        problems = [
            f"{found['loc'][0]} {found['msg'].removeprefix('Input ')}, not {found['input']!r}"
            if found["loc"]
            else found["msg"].removeprefix("Value error, ")
            for found in error.errors()
        ]
        hint = " Shares are fractions, such as 0.95." * any(
            found.get("ctx", {}).get("le") == 1 for found in error.errors()
        )
        raise InputError(f"The goal cannot be used: {'; '.join(problems)}.{hint}") from None
