"""What is sent about checks and alerts. Every message ends with the project's health."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from app.core.db.tables.monitors import Alert, AlertKind, Check
from app.core.db.tables.projects import Project
from app.core.db.tables.thresholds import PRODUCTION
from app.monitoring.alerts.health import ChannelHealth, ProjectHealth, health_of
from app.monitoring.alerts.next_step import next_step
from app.projects.webhooks.events import EventType, emit

_OF_A_CHECK = ("status", "rule", "revision", "channels", "run_id", "monitor_id", "rows", "error", "reasons", "warnings")
_OF_A_GATE = ("name", "status", "threshold", "recorded", "accuracy", "coverage", "covered")


@dataclass(frozen=True)
class Message:
    """`alerts` are those whose state it tells."""

    check: Check
    title: str
    lines: list[str]
    alerts: Sequence[Alert] = ()

    def send(
        self, session: Session, project: Project, type: EventType, unless: EventType | None = None, **data: Any
    ) -> None:
        """`data` adds to the check's fields, or replaces them."""
        (health,) = health_of(session, [project])
        fields = {name: getattr(self.check, name) for name in _OF_A_CHECK}
        fields["gates"] = [{name: gate[name] for name in _OF_A_GATE} for gate in self.check.gates]
        fields |= {"alert_ids": [alert.id for alert in self.alerts], "health": health.status}
        fields |= next_step_field(health)
        emit(
            session,
            project,
            type,
            title=self.title,
            lines=[*self.lines, *self.check.warnings, health.summary],
            path=f"/checks/{self.check.id}",
            data={"check_id": self.check.id} | fields | data,
            about=self._subjects(type),
            unless=unless,
        )

    def _subjects(self, type: EventType) -> list[str]:
        """Name what the message tells of, so that an older message about the same thing cannot arrive after it.

        A subject is never the alert itself, since the end of one alert must not arrive after the start of the next.
        A failure or a recovery replaces an inconclusive check's message, and not the other way round.
        """
        if type is EventType.CHECK_INCONCLUSIVE:
            return [f"checks {name}" for name in self.check.channels]
        drift = [alert.channel for alert in self.alerts if alert.kind == AlertKind.DRIFT]
        monitors = [f"monitor {alert.monitor_id}" for alert in self.alerts if alert.kind != AlertKind.DRIFT]
        return [*(f"{kind} {name}" for name in drift for kind in ("channel", "checks")), *monitors]


def next_step_field(health: ProjectHealth, channel: ChannelHealth | None = None) -> dict[str, Any]:
    step = next_step(health, channel)
    return {"next_step": step.shown.model_dump() if step else None}


def tell_of_traffic(
    session: Session, project: Project, alert: Alert, type: EventType, title: str, lines: list[str]
) -> None:
    (health,) = health_of(session, [project])
    data = {"channel": alert.channel, "revision": alert.revision, "reasons": alert.reasons}
    emit(
        session,
        project,
        type,
        title=title,
        lines=[*lines, health.summary],
        path=f"/projects/{project.slug}/production" + f"?channel={alert.channel}" * (alert.channel != PRODUCTION),
        data=data | {"alert_ids": [alert.id], "health": health.status} | next_step_field(health),
        about=[f"traffic {alert.channel}"],
    )
