"""Running `jevboard` and `jev-eval` in this process, and the files that they take."""

import json
import shlex
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import jev_eval.cli

from app.server.cli.main import main

SCRIPT = str(Path(sysconfig.get_path("scripts"), "jevboard"))


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Shell:
    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, line, code=0):
        """Run `jevboard`, and expect this exit code unless it is None."""
        ran = self._run(main, line)
        assert code in (None, ran.code), ran.err
        return ran

    def reference(self, line, code=0):
        ran = self._run(jev_eval.cli.main, line)
        assert code in (None, ran.code), ran.err
        return ran

    def _run(self, program, line):
        self._capsys.readouterr()
        try:
            code = program(shlex.split(line))
        except SystemExit as stop:
            code = stop.code
        return Ran(code or 0, *self._capsys.readouterr())


def write_lines(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def write_json(path, document):
    Path(path).write_text(json.dumps(document), encoding="utf-8")


def read_json(path):
    return json.loads(Path(path).read_bytes())
