"""The steps that would make the server match a file, and what the planning of each kind of step shares."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlalchemy.orm import Session

from app.core.db.tables.accounts import Role
from app.core.db.tables.projects import Project
from app.core.kit.actors import Actor
from app.housekeeping.config.exporting import Entry, has_role
from app.housekeeping.config.reading import Source
from app.housekeeping.config.schemas import ConfigChange, ConfigNote
from jevboard.errors import InputError
from jevboard.formats.config_syntax import Place

R = TypeVar("R")


@dataclass(frozen=True)
class Step:
    """`take` makes the change, and may return a sentence on what to do next. `removes` counts, which can be slow."""

    change: ConfigChange
    take: Callable[[], object]
    removes: Callable[[], str] | None = None


@dataclass
class Plan:
    """A plan that is being made, and the project that is being planned. With no `slug`, that is all projects.

    `project` is None until the project exists. Its first step makes it, so the later steps find it here.
    """

    session: Session
    actor: Actor
    source: Source
    variables: dict[str, str]
    steps: list[Step] = field(default_factory=list)
    notes: list[ConfigNote] = field(default_factory=list)
    slug: str | None = None
    project: Project | None = None

    @property
    def existing(self) -> Project:
        assert self.project
        return self.project

    def line_of(self, place: Place) -> int | None:
        return self.source.line_of(("projects", self.slug, *place) if self.slug else place)

    def allows(self, role: Role) -> bool:
        return has_role(self.session, self.actor, role, self.project)

    def add(
        self,
        place: Place,
        summary: str,
        take: Callable[[], object],
        details: Sequence[str] = (),
        role: Role = Role.EDITOR,
        removes: Callable[[], str] | None = None,
    ) -> None:
        where = {"project": self.slug, "line": self.line_of(place), "role": role, "allowed": self.allows(role)}
        change = ConfigChange(**where, summary=summary, details=list(details), removes=None)
        self.steps.append(Step(change, take, removes))

    def note(self, place: Place, message: str) -> None:
        self.notes.append(ConfigNote(project=self.slug, line=self.line_of(place), message=message))

    @contextmanager
    def checking(self, *place: str | int) -> Iterator[None]:
        """Take a refusal for a problem of this place in the file, and go on to find the others."""
        try:
            yield
        except InputError as error:
            self.source.findings.add(self.line_of(place), error.detail)


def differences(before: Entry | None, after: Entry) -> list[str]:
    """Describe the fields that differ, or all that say something if there was nothing before."""
    if before is None:
        return [f"{name}: {_shown(value)}" for name, value in after.items() if value]
    changed = (name for name in before | after if before.get(name) != after.get(name))
    return [f"{name}: {_shown(before.get(name))} -> {_shown(after.get(name))}" for name in changed]


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def paired(wanted: Sequence[Entry], present: dict[R, Entry], *keys: Sequence[str]) -> tuple[list[R | None], list[R]]:
    """Find each entry's record, and the records that no entry has.

    Names need not be unique, so entries that agree in everything are paired first, and then those that agree in each
    of `keys` in turn.
    """
    found: list[R | None] = [None] * len(wanted)
    left = dict(present)
    for names in (None, *keys):
        for index, entry in enumerate(wanted):
            if found[index] is None and all(entry.get(name) is not None for name in names or ()):
                alike = (one for one, its in left.items() if all(its[name] == entry[name] for name in names or entry))
                if (record := next(alike, None)) is not None:
                    found[index] = record
                    del left[record]
    return found, list(left)
