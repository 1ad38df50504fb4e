"""Planning webhooks. No step, note or problem holds an address."""

from dataclasses import replace
from functools import partial

from app.core.db.tables.accounts import Role
from app.core.db.tables.webhooks import Webhook, WebhookFormat, WebhookStatus
from app.core.kit.inputs import validate
from app.housekeeping.config.exporting import Entry, entry_of, webhook_entry
from app.housekeeping.config.schemas import WebhookEntry
from app.housekeeping.config.steps import Plan, differences, paired
from app.projects.webhooks import service
from app.projects.webhooks.schemas import NewWebhook, WebhookChanges
from jevboard.errors import InputError
from jevboard.formats.problems import Findings, quoted


def plan_webhooks(plan: Plan, entries: list[WebhookEntry]) -> None:
    """Plan the webhooks. Only an admin may see them, so others learn no more than whether they differ."""
    if plan.allows(Role.ADMIN):
        _plan_all(plan, entries)
        return
    unseen = replace(plan, source=replace(plan.source, findings=Findings()), steps=[], notes=[])
    _plan_all(unseen, entries)
    if unseen.steps or unseen.source.findings.problems:
        plan.add(("webhooks",), "Change the webhooks, in ways that only an admin sees", lambda: None, role=Role.ADMIN)


def _plan_all(plan: Plan, entries: list[WebhookEntry]) -> None:
    """Plan each webhook. One that the file does not list is paused, since deleting it would lose its deliveries."""
    webhooks = plan.session.scalars(service.webhooks_of(plan.project)) if plan.project or not plan.slug else ()
    present = {webhook: webhook_entry(webhook, plan.slug) for webhook in webhooks}
    wanted = [entry_of(one, WebhookEntry, events=service.in_order(one.events)) for one in entries]
    addresses = [plan.variables.get(one.variable, "").strip() or None for one in entries]
    found, unlisted = paired(
        [entry | ({"address": address} if address else {}) for entry, address in zip(wanted, addresses, strict=True)],
        {webhook: entry | {"address": webhook.url} for webhook, entry in present.items()},
        *(["name", "url"], ["name"], ["url"], ["address"]),
    )
    for index, (entry, address, webhook) in enumerate(zip(wanted, addresses, found, strict=True)):
        with plan.checking("webhooks", index, "url"):
            _plan_webhook(plan, index, entry, address, webhook)
    for webhook in unlisted:
        if webhook.status == WebhookStatus.ACTIVE:
            summary = f"Pause the webhook {_called(present[webhook])}, which the file does not list"
            plan.add(("webhooks",), summary, partial(service.pause, plan.session, plan.actor, webhook), role=Role.ADMIN)


def _plan_webhook(plan: Plan, index: int, entry: Entry, address: str | None, webhook: Webhook | None) -> None:
    place, variable = ("webhooks", index), entry["url"][2:-1]
    before = webhook_entry(webhook, plan.slug) if webhook else None
    if webhook and before:
        # A name that is left out stays, and so does a webhook that its receiver has disabled.
        entry = entry | {"name": before["name"] if entry["name"] in (None, webhook.host) else entry["name"]}
        if webhook.status == WebhookStatus.DISABLED:
            entry["paused"] = False
            plan.note(place, f"The receiver of {_called(entry)} has disabled it. Resume it on its page.")
    if address is None:
        if not before or before["url"] != entry["url"]:
            raise InputError(f"The variable {variable} is not set. Set it to this webhook's address.")
        plan.note(place, f"{variable} is not set, so the webhook keeps the address that it has.")
    fields = {name: value for name, value in entry.items() if name not in ("url", "paused")}
    details = differences(before, entry)
    if address and not (webhook and webhook.url == address):
        fields["url"] = address
        details += [f"address: the new value of {variable}"] if webhook else []
        if plan.allows(Role.ADMIN):  # nobody else may make the server look up a name
            try:
                service.checked_host(plan.session, validate(NewWebhook, fields).url)
            except InputError as error:
                raise InputError(f"{variable} cannot be used: {error.detail.removeprefix('url: ')}") from None

    def take() -> str | None:
        if webhook:
            made = service.change_webhook(plan.session, plan.actor, webhook, validate(WebhookChanges, fields))
        else:
            made = service.create_webhook(plan.session, plan.actor, plan.project, validate(NewWebhook, fields))
        made.url_variable = variable
        if entry["paused"] != (made.status == WebhookStatus.PAUSED):
            (service.pause if entry["paused"] else service.resume)(plan.session, plan.actor, made)
        signs = not webhook and made.format == WebhookFormat.STANDARD
        return f"It is webhook {made.id}. To verify its signatures, rotate its secret on its page." if signs else None

    if details:
        plan.add(place, f"{'Change' if webhook else 'Add'} the webhook {_called(entry)}", take, details, Role.ADMIN)


def _called(entry: Entry) -> str:
    return quoted(entry["name"]) if entry["name"] else str(entry["url"])
