"""Limits on wrong passwords. They are counted in the database, so they hold across processes and restarts.

One address uses up its own allowance long before the account's, and a browser that has signed in before has an
allowance to itself. So a stranger cannot shut a user out.
"""

import hashlib
import hmac
import math
import secrets
from dataclasses import dataclass
from datetime import timedelta
from ipaddress import IPv6Address, ip_address, ip_network

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.core.db.engine import lock_subject
from app.core.db.tables.accounts import PasswordAttempt, User
from app.core.db.tables.base import now
from app.core.kit.actors import digest
from app.core.kit.errors import TooMany
from app.core.kit.wording import count

WINDOW = timedelta(minutes=10)
PER_VISITOR = 5  # one account, from one address or one known browser
PER_ACCOUNT = 30
PER_ADDRESS = 50


@dataclass(frozen=True)
class Visitor:
    """Where a password comes from. `mark` is what the browser was given when it last signed in."""

    address: str
    mark: str = ""


def new_mark(user: User) -> str:
    nonce = secrets.token_urlsafe(16)
    return f"{nonce}.{_signature(user, nonce)}"


def _signature(user: User, nonce: str) -> str:
    """Sign a browser's mark with the password's salted hash, so that a new password forgets every browser."""
    return hmac.new(user.password_hash.encode(), nonce.encode(errors="replace"), hashlib.sha256).hexdigest()


def allowances(email: str, user: User | None, visitor: Visitor) -> dict[str, int]:
    """Return what an attempt counts against, narrowest first."""
    nonce, _, signature = visitor.mark.partition(".")
    if user and hmac.compare_digest(_signature(user, nonce).encode(), signature.encode(errors="replace")):
        return {f"browser {nonce}": PER_VISITOR}
    network = _network(visitor.address)
    # Guesses at an old password do not count against a new one.
    account = f"{email} {user.password_hash if user else ''}"
    return {
        f"pair {network} {account}": PER_VISITOR,
        f"account {account}": PER_ACCOUNT,
        f"address {network}": PER_ADDRESS,
    }


def _network(address: str) -> str:
    """Return the network that an address is throttled under. One IPv6 customer has a whole /64."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return address
    if isinstance(parsed, IPv6Address):
        return str(parsed.ipv4_mapped or ip_network((int(parsed), 64), strict=False))
    return address


def charge(session: Session, limits: dict[str, int]) -> list[PasswordAttempt]:
    """Count an attempt, and commit, before the password is checked: guesses sent at once must not all get through."""
    lock_subject(session, "password attempts")
    session.execute(delete(PasswordAttempt).where(PasswordAttempt.created_at <= now() - WINDOW))
    newest_first = select(PasswordAttempt.created_at).order_by(PasswordAttempt.created_at.desc())
    blocking = [
        session.scalar(newest_first.where(PasswordAttempt.allowance == digest(name)).offset(most - 1).limit(1))
        for name, most in limits.items()
    ]
    if since := max(filter(None, blocking), default=None):
        minutes = max(1, math.ceil((since + WINDOW - now()).total_seconds() / 60))
        raise TooMany(f"Too many wrong passwords. Try again in {count(minutes, 'minute')}.")
    # Digests, because people type their password into the email field.
    attempts = [PasswordAttempt(allowance=digest(name)) for name in limits]
    session.add_all(attempts)
    session.commit()
    return attempts


def refund(session: Session, attempts: list[PasswordAttempt]) -> None:
    """Stop counting an attempt whose password was right, and this visitor's slips before it."""
    mine = PasswordAttempt.id.in_([attempt.id for attempt in attempts])
    slips = PasswordAttempt.allowance == attempts[0].allowance
    lock_subject(session, "password attempts")
    session.execute(delete(PasswordAttempt).where(mine | slips))
    session.commit()
