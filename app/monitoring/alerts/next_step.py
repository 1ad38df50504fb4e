"""The one thing that a project needs. The list, the overview, the API and messages all take it from here."""

from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel, Field

from app.core.db.tables.thresholds import PRODUCTION
from app.core.kit.urls import absolute_url
from app.monitoring.alerts.health import FIRST_STEP, ChannelHealth, ProjectHealth
from jevboard.evals.health_facts import HealthStatus, Task


class Link(NamedTuple):
    """`path` is a page that any viewer can open. An editor who posts to `shortcut` takes the step at one press."""

    label: str
    path: str
    shortcut: str | None = None


class NextStepOut(BaseModel):
    sentence: str
    label: str = Field(description="A few words for the link.")
    url: str = Field(description="The page on which to take the step.")


@dataclass(frozen=True)
class NextStep:
    sentence: str
    link: Link

    @property
    def shown(self) -> NextStepOut:
        return NextStepOut(sentence=self.sentence, label=self.link.label, url=absolute_url(self.link.path))


def next_step(health: ProjectHealth, channel: ChannelHealth | None = None) -> NextStep | None:
    """Say what a project, or one of its channels, needs next, and where that is done. None means nothing."""
    home = f"/projects/{health.project.slug}"
    if (channel := channel or health.deciding) is None:
        return NextStep(FIRST_STEP, Link("Get started", home))
    task, sentence = channel.advice
    return NextStep(sentence, _link(health, channel, task, home)) if task else None


def channel_query(name: str) -> str:
    """Give the end of an address that chooses a channel. Production needs none."""
    return "" if name == PRODUCTION else f"?channel={name}"


def _link(health: ProjectHealth, live: ChannelHealth, task: Task, home: str) -> Link:
    name, check = live.channel.name, live.check
    of_channel = channel_query(name)
    evidence = f"/checks/{check.id}" if check else f"{home}/checks"
    waiting = [audit for audit in health.waiting if audit.channel == name]
    match task:
        case Task.LABEL if waiting:
            return Link("Label the audit", f"/queues/{min(waiting, key=lambda audit: audit.due_at).queue_id}")
        case Task.LABEL if live.logged:
            return Link("Draw an audit", f"{home}/audits{of_channel}")
        case Task.LABEL:
            return Link("Connect your service", f"{home}/thresholds?use={name}#use")
        case Task.CERTIFY if live.status is HealthStatus.FAILING:
            fell = check is not None and check.run_id is not None and check.raised_alarm
            return Link("Certify new gates", evidence, f"{evidence}/pool" if fell else None)
        case Task.CERTIFY if live.logged:
            return Link("Certify new gates", f"{home}/audits{of_channel}")
        case Task.CERTIFY if check and check.run_id:
            return Link("Certify new gates", f"/runs/{check.run_id}/gates")
        case Task.CERTIFY | Task.PUBLISH:
            return Link("Choose a run", f"{home}/runs")
        case Task.PLAN if live.logged:
            return Link("Plan audits", f"{home}/audits{of_channel}")
        case Task.PLAN:
            return Link("Add a monitor", f"{home}/monitors")
        case Task.RESUME:
            return Link("See the pause", f"{home}/channels/{name}/pause")
        case Task.TRY_MODEL:
            return Link("Try the new version", f"{home}{of_channel}#model")
        case Task.SEE_CHECK:
            return Link("See the check", evidence)
        case Task.SEE_MONITORS:
            return Link("See the monitors", f"{home}/monitors")
        case Task.SEE_TRAFFIC:
            return Link("See the traffic", f"{home}/production{of_channel}")
        case Task.SEE_AUDITS:
            return Link("See the audits", f"{home}/audits{of_channel}")
        case Task.SEE_JOBS:
            return Link("See the jobs", f"{home}/jobs")
        case Task.SEE_WEBHOOKS:
            return Link("See the webhook", f"{home}{of_channel}#webhooks")
