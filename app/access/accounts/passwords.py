"""Argon2 password hashes."""

import secrets
import threading
import unicodedata
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from app.core.db.tables.accounts import NO_PASSWORD
from app.core.kit.errors import Forbidden
from app.core.settings import settings
from jevboard.errors import InputError

SHORTEST, LONGEST = 10, 1000

hasher = PasswordHasher()
# Each hash takes 64 MiB, so a burst of sign-ins must queue.
_hashing = threading.Semaphore(2)


def require_allowed() -> None:
    if not settings().takes_passwords:
        raise Forbidden("Passwords are turned off on this server. Use single sign-on.")


def unusable() -> str:
    """Make the hash to store for a user with no password. It is random, since it also keys their browsers' marks."""
    return NO_PASSWORD + secrets.token_urlsafe(32)


def hash_new(password: str) -> str:
    require_allowed()
    if not SHORTEST <= len(password) <= LONGEST:
        raise InputError(f"Choose a password of {SHORTEST} to {LONGEST:,} characters.")
    with _hashing:
        return hasher.hash(_as_bytes(password))


def matches(stored: str | None, password: str) -> bool:
    """Check a password. With no stored hash the work is the same, so that its time does not tell who has an account."""
    with _hashing:
        try:
            return hasher.verify(stored or _decoy(), _as_bytes(password)) and stored is not None
        except (VerificationError, InvalidHashError):
            return False


def _as_bytes(password: str) -> bytes:
    """Encode a password in one normal form, since keyboards differ in how they compose an accented letter."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


@cache
def _decoy() -> str:
    return hasher.hash(secrets.token_bytes())
