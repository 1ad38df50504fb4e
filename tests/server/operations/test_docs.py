import re

import typer

from app.core.settings import Settings
from app.server.cli.main import command_line
from tests.databases import one_database
from tests.manual import ROOT, reference


def variables():
    """Each setting's names, with its default."""
    for name, field in Settings.model_fields.items():
        aliases = field.validation_alias.choices if field.validation_alias else [f"JEVBOARD_{name.upper()}"]
        for alias in aliases:
            yield alias, field.default


def documented():
    rows = [line.split("|") for line in reference("settings.md").splitlines() if line.startswith("| `")]
    return {name: row[2] for row in rows for name in re.findall(r"`(\w+)`", row[1])}


def test_every_setting_is_documented_with_its_default():
    rows = documented()
    for name, default in variables():
        assert name in rows
        if default:
            assert (f"{default:g}" if isinstance(default, float) else str(default)) in rows[name], name


def test_the_variables_that_the_code_names_are_the_documented_ones():
    source = "".join(file.read_text() for top in ("app", "jevboard", "tests") for file in (ROOT / top).rglob("*.py"))
    named = set(re.findall(r"\bJEVBOARD_[A-Z_]*[A-Z]\b", source)) | {name for name, _ in variables()}
    assert named | {"CI"} == set(documented())


def leaves(command, path):
    if not hasattr(command, "commands"):
        yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from leaves(child, f"{path} {name}")


def test_every_service_command_is_documented_with_its_options():
    usages = re.findall(r"^\| `(jevboard .*?)`", reference("commands.md"), re.MULTILINE)
    commands = dict(leaves(typer.main.get_command(command_line("serve")), "jevboard"))
    assert len(usages) == len(commands)
    for path, command in commands.items():
        (usage,) = [usage for usage in usages if f"{usage} ".startswith(f"{path} ")]
        shown = [parameter for parameter in command.params if not getattr(parameter, "hidden", False)]
        options = {name for parameter in shown for name in parameter.opts if name.startswith("--")}
        assert set(re.findall(r"--[a-z-]+", usage)) == options, path


@one_database
def test_every_metric_is_documented(site):
    site.get("/projects")
    served = re.findall(r"^# TYPE (jevboard_\w+)", site.page("/metrics"), re.MULTILINE)
    listed = re.findall(r"`(jevboard_\w+)", reference("operations.md"))
    assert {name for name in served if not name.endswith("_created")} == set(listed)
