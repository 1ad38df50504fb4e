"""The reference folder beside the checkout: recorded Jev answers and sample files. It is not part of the project."""

import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("JEVBOARD_TEST_SHARED", Path(__file__).parents[2] / "shared"))
RECORDED_SETS = ["banking77", "clinc150", "sms-spam", "support-tickets"]
wanted = True


def missing(reason):
    """Skip for want of something on this machine; under CI, where it must be there, fail."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(*parts):
    if not wanted:
        pytest.skip("the quick suite does not read the shared folder")
    path = SHARED.joinpath(*parts)
    if not path.exists():
        missing(f"{'/'.join(parts)} is not in a shared folder beside the checkout")
    return path
