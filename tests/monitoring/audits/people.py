"""A person who labels audits, without a request for each item."""

from sqlalchemy import select

from app.core.db.engine import transaction
from app.core.db.tables.audits import Audit
from app.core.db.tables.decisions import Decision
from app.runs.queues.items import cast
from app.runs.queues.service import listed_items
from tests.monitoring.production.traffic import P


def items_of(audit):
    """The ids of the decisions that are put before people, in the queue's order."""
    with transaction() as session:
        stored = session.get_one(Audit, audit["id"])
        keys = dict(session.execute(select(Decision.id, Decision.key)).all())
        return [keys[id_] for id_ in stored.drawn[: stored.size]]


def label(audit, truth=lambda key: "tech", only=None, skipping=()):
    """Gives `truth` of each decision's id as its team, to all items or `only` those at these places."""
    keys = items_of(audit)
    with transaction() as session:
        for item in session.scalars(listed_items(session.get_one(Audit, audit["id"]).queue)).all():
            vote = {"labels": {"team": truth(keys[item.subject])}, "skip": None}
            if item.subject in skipping:
                vote = {"labels": None, "skip": "Too hard."}
            if only is None or item.subject in only:
                cast(item, {"who": "user:0", "name": "A labeler"} | vote)


def finish(team, audit, **how):
    return team.post(f"/queues/{audit['queue_id']}/finish", how or None)


def labeled_audit(team, size, truth=lambda key: "tech", **wanted):
    """Draws, labels and finishes an audit, and gives what finishing it answered."""
    audit = team.post(P + "/audits", {"size": size, "seed": 1} | wanted)
    label(audit, truth)
    return finish(team, audit)
