import pytest

from tests.server.cli.shell import Shell


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys, jev):
    """A folder of its own, where both tools call the test's server and nothing else."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TYPESAFE_AI_BASE_URL", f"{jev.url}/v1")
    monkeypatch.setenv("JEV_API_KEY", "a-key-for-tests")
    monkeypatch.setenv("JEVBOARD_RATE_LIMIT", "5000")
    return Shell(capsys)
