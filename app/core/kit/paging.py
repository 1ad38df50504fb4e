"""Lists, a page at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, Query
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from app.core.kit.lookup import LARGEST_ID

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Window:
    limit: int = 50
    offset: int = 0


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    total: int

    def map(self, convert: Callable[[T], U]) -> "Page[U]":
        return Page([convert(item) for item in self.items], self.total)


async def _window(
    limit: Annotated[int, Query(ge=1, le=1000)] = 50, offset: Annotated[int, Query(ge=0, le=LARGEST_ID)] = 0
) -> Window:
    return Window(limit, offset)


Paged = Annotated[Window, Depends(_window)]


def page_of(session: Session, query: Select[Any], window: Window) -> Page[Any]:
    total = session.scalar(select(func.count()).select_from(query.order_by(None).subquery()))
    return Page(list(session.scalars(query.limit(window.limit).offset(window.offset))), total or 0)
