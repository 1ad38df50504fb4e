"""What the server holds now, in the terms of the file. An export writes it as YAML, and a plan compares with it."""

import io
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import SafeRepresenter
from ruamel.yaml.resolver import VersionedResolver
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db.tables.accounts import Role
from app.core.db.tables.monitors import Monitor
from app.core.db.tables.projects import Project, QuestionSet
from app.core.db.tables.webhooks import Webhook, WebhookStatus
from app.core.kit.actors import Actor
from app.core.kit.errors import NotFound
from app.core.kit.lookup import visible_projects
from app.data.questions.service import listed_question_sets
from app.housekeeping.config.schemas import MonitorEntry, WebhookEntry
from app.housekeeping.erasure.expiry import TextRetention
from app.monitoring.audits.plans import plans_of
from app.monitoring.audits.schemas import NewPlan
from app.monitoring.monitors.service import listed_monitors
from app.monitoring.production.schemas import SettingsChanges
from app.projects.webhooks.service import webhooks_of
from app.publishing.revisions.project_goal import goal_of
from jevboard.errors import InputError
from jevboard.formats.config import Config, parse_config, sort_config

Entry = dict[str, Any]

_OLDER_YAML = VersionedResolver(version=(1, 1))


def export(session: Session, actor: Actor, slugs: Sequence[str]) -> str:
    """Write the projects that are named, or else all that the caller sees. Only an admin's export has webhooks."""
    visible = {project.slug: project for project in session.scalars(visible_projects(actor))}
    if unknown := [slug for slug in slugs if slug not in visible]:
        raise NotFound(f"There is no project {unknown[0]!r}.")
    projects = {}
    for slug in sorted(slugs or visible):
        projects[slug] = _project_entry(session, visible[slug])
        if has_role(session, actor, Role.ADMIN, visible[slug]):
            projects[slug]["webhooks"] = _webhook_entries(session, visible[slug])
    document: dict[str, Any] = {"projects": projects}
    if not slugs and has_role(session, actor, Role.ADMIN, None):
        document["webhooks"] = _webhook_entries(session, None)
    whole = all("webhooks" in entry for entry in projects.values())
    return ("" if whole else "# Webhooks are left out, since only an admin sees them.\n") + _as_yaml(document)


def has_role(session: Session, actor: Actor, role: Role, project: Project | None) -> bool:
    """Say whether the caller has a role in a project, or with None on the whole server."""
    if not actor.can(role) or not actor.limited:
        return actor.can(role)
    held = select(Project.id).where(actor.seeing(Project.id, role))
    return project is not None and session.scalar(held.where(Project.id == project.id)) is not None


def entry_of(record: object, schema: type[BaseModel], **given: Any) -> Entry:
    """Read each of a schema's fields from a record, but for those that are `given`."""
    values = {name: given[name] if name in given else getattr(record, name) for name in schema.model_fields}
    first = {name: values[name] for name in ("name", "dataset") if name in values}
    return dict(to_jsonable_python(first | values))


def config_of(question_set: QuestionSet) -> Config:
    """Give a set's wording as a file would be read. A set that came with imported answers may be spelled otherwise."""
    with suppress(InputError):
        return parse_config(sort_config(question_set.questions, question_set.model))
    return Config(question_set.questions, question_set.model)


def monitor_entry(monitor: Monitor) -> Entry:
    return entry_of(monitor, MonitorEntry, dataset=monitor.dataset.name if monitor.dataset else None)


def webhook_entry(webhook: Webhook, slug: str | None) -> Entry:
    """Describe a webhook with no part of its address, which rules out the name that it has by default."""
    variable = webhook.url_variable or re.sub(r"\W", "_", f"WEBHOOK_{slug or 'all'}_{webhook.id}").upper()
    name = None if webhook.name == webhook.host else webhook.name
    paused = webhook.status == WebhookStatus.PAUSED
    return entry_of(webhook, WebhookEntry, name=name, url=f"${{{variable}}}", paused=paused)


def _project_entry(session: Session, project: Project) -> Entry:
    entry: Entry = {"name": project.name}
    if newest := session.scalar(listed_question_sets(project).limit(1)):
        config = config_of(newest)
        entry |= sort_config(config.questions, config.model)
    if goal := goal_of(session, project):
        entry["goal"] = goal
    return entry | {
        "settings": entry_of(project, SettingsChanges),
        "text_retention": entry_of(project, TextRetention),
        "audit_plans": _brief(entry_of(plan, NewPlan) for plan in plans_of(session, project)),
        "monitors": _brief(map(monitor_entry, session.scalars(listed_monitors(project)))),
    }


def _webhook_entries(session: Session, project: Project | None) -> list[Entry]:
    slug = project.slug if project else None
    return _brief(webhook_entry(webhook, slug) for webhook in session.scalars(webhooks_of(project)))


def _brief(entries: Iterable[Entry]) -> list[Entry]:
    """Leave out the optional fields that say nothing."""
    return [
        {
            name: value
            for name, value in entry.items()
            if name == "dataset" or not (value in (None, {}) or (name, value) == ("paused", False))
        }
        for entry in entries
    ]


class _Representer(SafeRepresenter):
    """Keeps the order of keys, and quotes `yes` and `on`, which tools that know only YAML 1.1 take for booleans."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.sort_base_mapping_type_on_output = False

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> ScalarNode:
        is_plain = text.isprintable() and str(_OLDER_YAML.resolve(ScalarNode, text, (True, False))).endswith(":str")
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if is_plain else '"')


_Representer.add_representer(str, _Representer.represent_text)


def _as_yaml(document: dict[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, False, 2**30
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(document, text)
    return text.getvalue()
