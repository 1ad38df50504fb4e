"""Holding a real process's jobs half way, so that a kill cannot come too late."""

import os

_HOOK = """
import datetime, os, pathlib, time
from app.core.jobs import turns

gate, save = pathlib.Path("gate"), turns.Work.save

def save_and_stall(work, cursor=None, **progress):
    save(work, cursor, **progress)
    by_kind = {"deletion": True, "erasure": work.job.stage == "erasing rows"}
    midway = by_kind.get(work.job.kind, cursor and work.job.stage != "checking")
    if gate.exists() and work.job.done and midway:
        pathlib.Path(f"stalled-{os.getpid()}-{work.job.id}").touch()
        while gate.exists():
            time.sleep(0.05)

turns.Work.save, turns.HELD_FOR = save_and_stall, datetime.timedelta(seconds=4)
turns.LEFT_TO_WORKERS = datetime.timedelta(seconds=60)
"""


def stall_jobs(live):
    """In processes started from now on. While the returned file is there, each job stops after its first rows."""
    (live.folder / "hooks").mkdir()
    (live.folder / "hooks/sitecustomize.py").write_text(_HOOK)
    live.environment["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(live.folder / "hooks"), os.environ.get("PYTHONPATH")])
    )
    return live.folder / "gate"


def stalled(live, process):
    """How many jobs it holds so."""
    return len(list(live.folder.glob(f"stalled-{process.pid}-*")))
