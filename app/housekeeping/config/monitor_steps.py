"""Planning a project's monitors."""

from functools import partial

from sqlalchemy import select

from app.core.db.tables.datasets import Dataset
from app.core.db.tables.monitors import Monitor
from app.core.kit.inputs import validate
from app.housekeeping.config.exporting import Entry, entry_of, monitor_entry
from app.housekeeping.config.schemas import MonitorEntry
from app.housekeeping.config.steps import Plan, differences, paired
from app.monitoring.monitors import service
from app.monitoring.monitors.schemas import MonitorChanges, NewMonitor
from app.runs.asking.models import find_connection
from jevboard.errors import InputError
from jevboard.formats.problems import quoted, suggestion


def plan_monitors(plan: Plan, entries: list[MonitorEntry]) -> None:
    """Plan the monitors. One that the file does not list is paused, since deleting it would lose its history."""
    monitors = plan.session.scalars(service.listed_monitors(plan.project)) if plan.project else ()
    present = {one: monitor_entry(one) for one in monitors}
    wanted = [
        entry_of(one, MonitorEntry, name=one.name or one.dataset, rule=one.rule or service.RULE_FOR[one.rows])
        for one in entries
    ]
    found, unlisted = paired(wanted, present, ["name", "channel"], ["name"])
    for index, (entry, monitor) in enumerate(zip(wanted, found, strict=True)):
        if details := differences(present[monitor] if monitor else None, entry):
            with plan.checking("monitors", index):
                _plan_monitor(plan, index, entry, monitor, details)
    for monitor in unlisted:
        if not monitor.paused:
            pause = partial(service.set_paused, plan.session, plan.actor, monitor, True)
            plan.add(("monitors",), f"Pause the monitor {quoted(monitor.name)}, which the file does not list", pause)


def _plan_monitor(plan: Plan, index: int, entry: Entry, monitor: Monitor | None, details: list[str]) -> None:
    place = ("monitors", index)
    fields = {name: value for name, value in entry.items() if name not in ("dataset", "paused")}
    if not (monitor and monitor_entry(monitor)["dataset"] == entry["dataset"]):
        if (dataset_id := _dataset_named(plan, index, entry)) is None:
            return
        fields["dataset_id"] = dataset_id
    if entry["connection"] and not (monitor and monitor.connection == entry["connection"]):
        find_connection(entry["connection"])

    def take() -> None:
        if monitor:
            made = service.change_monitor(plan.session, plan.actor, monitor, validate(MonitorChanges, fields))
        else:
            made = service.create_monitor(plan.session, plan.actor, plan.existing, validate(NewMonitor, fields))
        service.set_paused(plan.session, plan.actor, made, entry["paused"])

    plan.add(place, f"{'Change' if monitor else 'Add'} the monitor {quoted(entry['name'])}", take, details)


def _dataset_named(plan: Plan, index: int, entry: Entry) -> int | None:
    """Find the id of a monitor's dataset. If it is absent, note that the monitor waits for it."""
    names = select(Dataset.id, Dataset.name)
    datasets = plan.session.execute(names.filter_by(project_id=plan.project.id)).all() if plan.project else []
    ids = [id_ for id_, name in datasets if name == entry["dataset"]]
    if len(ids) > 1:
        raise InputError(f"{len(ids)} datasets are called {quoted(entry['dataset'])}. Rename all but one.")
    if ids:
        return ids[0]
    if entry["name"] is None:
        raise InputError("Give the monitor a dataset.")
    skipped = f"The monitor {quoted(entry['name'])} is skipped"
    if entry["dataset"] is None:
        plan.note(("monitors", index), f"{skipped}, since it names no dataset.")
    else:
        hint = suggestion(entry["dataset"], [name for _, name in datasets]) or " Upload it, and apply again."
        plan.note(("monitors", index), f"{skipped}, since there is no dataset {quoted(entry['dataset'])}.{hint}")
    return None
