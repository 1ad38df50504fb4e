"""Holding a real process's jobs half way, so that a kill cannot come too late."""

import os

_HOOK = """
import datetime, os, pathlib, time
from app.core.jobs import status, turns

gate, save = pathlib.Path("gate"), turns.Work.save

def save_and_stall(work, cursor=None, **progress):
    save(work, cursor, **progress)
    by_kind = {"deletion": True, "erasure": work.job.stage == "erasing rows"}
    midway = by_kind.get(work.job.kind, cursor and work.job.stage != "checking")
    if gate.exists() and work.job.done and midway:
        pathlib.Path(f"stalled-{os.getpid()}-{work.job.id}").touch()
        while gate.exists():
            time.sleep(0.05)

turns.Work.save, status.DEAD_AFTER = save_and_stall, datetime.timedelta(seconds=8)
"""


def stall_jobs(live, also=""):
    """Change the processes started from now on. While the returned file is there, each job stops after its first rows.

    A silent worker is taken for dead within seconds. `also` is more code for each process to run first.
    """
    (live.folder / "hooks").mkdir()
    (live.folder / "hooks/sitecustomize.py").write_text(_HOOK + also)
    live.environment["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(live.folder / "hooks"), os.environ.get("PYTHONPATH")])
    )
    return live.folder / "gate"


def stalled(live, process):
    """How many jobs it holds so."""
    return len(list(live.folder.glob(f"stalled-{process.pid}-*")))
