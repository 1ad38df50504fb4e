"""The manual names every command, option and public name, and its examples run."""

import re

import pytest
import typer

import jevboard
from app.housekeeping.sample.tickets import QUESTIONS, tickets
from app.server.cli.main import command_line
from tests.manual import REFERENCE, reference
from tests.server.cli.shell import write_json, write_lines

ROOT = typer.main.get_command(command_line())


def commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join([*path, name]), command


COMMANDS = dict(commands(ROOT))
SERVICE = [
    name
    for name, command in COMMANDS.items()
    if command.callback.__module__.startswith(("app.server.cli.service", "app.server.cli.config"))
]


def flags(command):
    shown = [option for option in command.params if not getattr(option, "hidden", False)]
    return {flag for option in shown for flag in (*option.opts, *option.secondary_opts) if flag[0] == "-"}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


@pytest.mark.parametrize("name", [name for name in COMMANDS if name not in SERVICE])
def test_a_commands_section_lists_exactly_its_options(name):
    section = reference("commands.md").partition(f"\n## {name}\n")[2].partition("\n## ")[0]
    assert f"`jevboard {name}" in section
    first_cells = re.findall(r"^\| (`-.*?) \| ", section, re.MULTILINE)
    assert flags_in(" ".join(first_cells)) == flags(COMMANDS[name])


def test_the_top_level_options_are_documented():
    assert flags(ROOT) <= flags_in(reference("commands.md"))


@pytest.mark.parametrize("name", SERVICE)
def test_a_service_command_and_its_options_are_on_a_page(name):
    pages = [text for path in REFERENCE.glob("*.md") if re.search(rf"jevboard {name}\b", text := reference(path.name))]
    assert pages
    assert flags(COMMANDS[name]) <= flags_in("\n".join(pages))


def test_every_public_name_is_in_the_librarys_page():
    assert set(jevboard.__all__) <= set(re.findall(r"`(\w+)", reference("library.md")))


def test_the_librarys_examples_run(shell, capsys):
    write_lines("labeled.jsonl", tickets(60, 0))
    write_json("questions.json", QUESTIONS)
    examples = re.findall(r"```python\n(.*?)```", reference("library.md"), re.DOTALL)
    assert len(examples) == 3
    for example in examples:
        exec(example, {})
        assert capsys.readouterr().out
