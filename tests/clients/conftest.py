import shutil
import subprocess
from pathlib import Path

import pytest

from tests.clients.drivers import CLIENTS, FILE, JavaScript, Python, Stub, node


@pytest.fixture(params=[Python, pytest.param(JavaScript, marks=pytest.mark.slow)])
def client(request):
    driver = request.param()
    yield driver
    driver.end()


@pytest.fixture
def stub():
    with Stub(FILE) as server:
        yield server


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    """A node_modules with the JavaScript client as npm packs it, and the packages in package.json."""
    folder = tmp_path_factory.mktemp("packages")
    shutil.copy(Path(__file__).with_name("package.json"), folder)
    npm = Path(node()).with_name("npm")
    quietly = ["--no-audit", "--no-fund", "--loglevel=error"]
    subprocess.run([npm, "install", *quietly, "--install-links", CLIENTS / "js"], cwd=folder, check=True)
    yield folder / "node_modules"
    shutil.rmtree(folder)
