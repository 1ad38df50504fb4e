"""Refusals. Bad input is the library's InputError, which answers 422."""

from collections.abc import Sequence

from jevboard.errors import InputError, Problem


class Refusal(InputError):
    status = 422


class Unauthenticated(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    """The request is sound, but not as things stand. `forceable` says that `force` would override the reasons."""

    status = 409

    def __init__(self, detail: str, reasons: Sequence[str] = (), *, forceable: bool = False) -> None:
        super().__init__(detail)
        self.reasons = list(reasons)
        self.forceable = forceable


class TooMany(Refusal):
    status = 429


def refusal(status: int, detail: str, problems: Sequence[Problem] = ()) -> Refusal:
    made = (NotFound if status == NotFound.status else Refusal)(detail, problems)
    made.status = status
    return made


def status_of(error: InputError) -> int:
    return error.status if isinstance(error, Refusal) else Refusal.status
