"""The main job against an installed copy, in an empty folder: python -m tests.installed PATH/TO/bin/jevboard"""

import gzip
import json
import os
import re
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from tests.data.datasets.steps import rows_of
from tests.databases import POSTGRES, postgres_database
from tests.formats import samples
from tests.jev_server import JevServer
from tests.live import Live
from tests.team import plausible, tickets


def every_format(live):
    grid = [samples.HEADER, *samples.table()]
    files = {
        "rows.jsonl": samples.as_jsonl(samples.RECORDS),
        "rows.json": json.dumps({"data": samples.RECORDS}).encode(),
        "rows.csv": samples.as_csv(grid, "cp1252"),
        "rows.tsv": samples.as_csv(grid, "utf-16", delimiter="\t"),
        "rows.csv.gz": gzip.compress(samples.as_csv(grid)),
        "rows.zip": samples.zipped({"rows.csv": samples.as_csv(grid)}),
        "rows.xlsx": samples.as_xlsx(Rows=grid),
        "rows.xls": samples.XLS.read_bytes(),
        "rows.ods": samples.as_ods(grid),
        "rows.parquet": samples.as_parquet({name: list(cells) for name, *cells in zip(*grid, strict=True)}),
    }
    project = live.project("formats")
    yaml = "questions:\n" + "".join(f"  {qid}: {json.dumps(one)}\n" for qid, one in samples.QUESTIONS.items())
    asked = live.upload(project + "/question-sets/import", yaml.encode(), "questions.yaml")["id"]
    for name, content in files.items():
        made = live.upload(project + "/datasets", content, name, question_set_id=asked)["id"]
        assert rows_of(live, made) == samples.RECORDS, name


def main_job(live):
    server = live.serve()
    assert "/welcome?key=" in live.log.read_text()
    run = live.run(tickets(300))
    assert run["calls"] == len(live.jev.calls) == 300
    live.publish(run)
    assert "team" in live.get("/projects/desk/thresholds.json")["questions"]

    page = live.http.get(f"/runs/{run['id']}").raise_for_status().text
    assert "<jev-chart" in page
    files = set(re.findall(r'"(/static/[^"]+)"', page))
    assert any("plotly" in path for path in files)
    for path in files:
        assert live.http.get(path).raise_for_status().content

    every_format(live)
    sample = re.search(r"http://\S+", live.command("demo", check=True).stdout)[0]
    assert "synthetic data" in live.http.get(sample).raise_for_status().text
    server.terminate()
    assert server.wait(120) == 0


def main(program):
    for name in list(os.environ):
        if name.startswith(("JEV", "TYPESAFE_", "PYTHONPATH")):
            del os.environ[name]
    for kind in ["SQLite", "Postgres"] if POSTGRES else ["SQLite"]:
        with (
            tempfile.TemporaryDirectory() as folder,
            JevServer() as jev,
            postgres_database() if kind == "Postgres" else nullcontext("") as url,
        ):
            jev.answer = plausible()
            environment = {"TYPESAFE_AI_BASE_URL": jev.url, "JEVBOARD_RATE_LIMIT": "500", "JEVBOARD_DATABASE_URL": url}
            live = Live(environment, Path(folder), jev, [program])
            try:
                main_job(live)
            except BaseException:
                print(live.log.read_text())
                raise
            finally:
                live.close()
        print(f"The main job works on {kind}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
