import inspect
import os
import subprocess
import sys
from dataclasses import fields

import jev_eval
import pytest

import jevboard
from tests.server.cli.shell import write_lines


def test_every_name_of_jev_eval_is_offered_and_every_offered_name_exists():
    assert set(jev_eval.__all__) <= set(jevboard.__all__) == set(dir(jevboard))
    assert all(getattr(jevboard, name) is not None for name in jevboard.__all__)
    assert jevboard.DEFAULT_GUARD == jev_eval.DEFAULT_GUARD
    with pytest.raises(AttributeError):
        jevboard.load_everything  # noqa: B018


CALLED = [name for name in jev_eval.__all__ if callable(getattr(jev_eval, name)) and name != "RequestRejected"]


@pytest.mark.parametrize("name", CALLED)
def test_any_call_that_jev_eval_takes_is_taken_with_the_same_defaults(name):
    theirs, ours = (list(inspect.signature(getattr(tool, name)).parameters.values()) for tool in (jev_eval, jevboard))
    for their, our in zip(theirs, ours[: len(theirs)], strict=True):
        assert (our.name, our.kind) == (their.name, their.kind)
        assert their.default is their.empty or repr(our.default) == repr(their.default)
    assert all(extra.default is not extra.empty for extra in ours[len(theirs) :])


@pytest.mark.parametrize("name", ["Scored", "Usage", "GuardOptions"])
def test_exported_records_have_the_same_fields(name):
    assert [f.name for f in fields(getattr(jevboard, name))] == [f.name for f in fields(getattr(jev_eval, name))]


PROGRAM = """
import sys, threading
import app
import jevboard
assert "numpy" not in sys.modules
from jevboard import *
assert threading.active_count() == 1

from jevboard import load_rows, provider_from_env, recommend_threshold, report, run, score_records

questions = {"team": {"type": "choice", "instructions": "Which?", "criteria": {"billing": None, "tech": None}}}
records = run(load_rows("labeled.jsonl"), questions, provider_from_env(), cache_path="run.jsonl")
summary = report(records, bins=10)
cut = recommend_threshold(score_records(records).items["team"], target_accuracy=0.95)
print(app.NAME, summary["questions"]["team"].accuracy, cut.threshold, cut.coverage)
print(*sys.modules)
"""


@pytest.mark.slow
def test_the_example_runs_beside_another_app_package_and_loads_no_web_or_database_code(tmp_path, jev):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "__init__.py").write_text("NAME = 'mine'")
    (tmp_path / "program.py").write_text(PROGRAM)
    write_lines(
        tmp_path / "labeled.jsonl", [{"state": said, "labels": {"team": "tech"}} for said in ("tech", "billing")]
    )
    jev.answer = lambda state, _: {
        "answers": {"team": {"choice": state, "confidence": 0.9 if state == "tech" else 0.4}}
    }
    ran = subprocess.run(
        [sys.executable, "-W", "error", "program.py"],
        cwd=tmp_path,
        env=os.environ | {"TYPESAFE_AI_BASE_URL": jev.url},
        capture_output=True,
        text=True,
    )
    assert ran.stderr == ""
    result, modules = ran.stdout.splitlines()
    assert result == "mine 0.5 0.9 0.5"
    loaded = {name.partition(".")[0] for name in modules.split() if name != "app"}
    assert not loaded & {"app", "fastapi", "starlette", "uvicorn", "jinja2", "sqlalchemy", "dbos", "plotly", "typer"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["app", "labeled.jsonl", "program.py", "run.jsonl"]
