import pytest
from argon2 import PasswordHasher

from app.access.accounts import passwords


@pytest.fixture(autouse=True)
def cheap_hashes(monkeypatch):
    """These tests try hundreds of passwords. Real processes, and every other folder, use the real cost."""
    monkeypatch.setattr(passwords, "hasher", PasswordHasher(time_cost=1, memory_cost=4096, parallelism=1))
    passwords._decoy.cache_clear()
