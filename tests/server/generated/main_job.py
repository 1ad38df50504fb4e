"""The main job, through a client that openapi-python-client has generated as `jevboard_api`."""

import json
import os
import time
from pathlib import Path

from jevboard_api import AuthenticatedClient, models
from jevboard_api.api.checks import read_health
from jevboard_api.api.datasets import create_dataset, export_jsonl
from jevboard_api.api.monitors import create_monitor
from jevboard_api.api.projects import create_project
from jevboard_api.api.questions import import_question_set
from jevboard_api.api.reports import read_run_report
from jevboard_api.api.runs import read_run, start_run
from jevboard_api.api.thresholds import fetch_channel, publish_thresholds, recommend_gates
from jevboard_api.types import File

client = AuthenticatedClient(os.environ["JEVBOARD_URL"], token=os.environ["JEVBOARD_TOKEN"])


def call(operation, *path, **given):
    result = operation.sync(*path, client=client, **given)
    if isinstance(result, models.Refusal):
        raise SystemExit(result.detail)
    return result


# A project, its questions and its labeled rows.
slug = call(create_project, body=models.NewProject(slug="ticket-routing")).slug
with open("questions.json", "rb") as file:
    questions = call(import_question_set, slug, body=models.ImportQuestionSetForm(File(file, file.name)))
with open("labeled.jsonl", "rb") as file:
    form = models.CreateDatasetForm(File(file, file.name), question_set_id=questions.id)
    dataset = call(create_dataset, slug, body=form)

# Ask Jev, spending at most a dollar, and wait.
run = call(start_run, slug, body=models.NewRun(dataset_id=dataset.id, question_set_id=questions.id, max_cost=1))
while call(read_run, run.id).status in (models.RunStatus.QUEUED, models.RunStatus.RUNNING):
    time.sleep(0.2)
for name, report in call(read_run_report, run.id).questions.additional_properties.items():
    print(f"{name}: {report.accuracy:.1%} of {report.n}")

# See the gates for 90% accuracy, publish them, and fetch the file.
for gate in call(recommend_gates, run.id, body=models.Goal(target_accuracy=0.9)).gates:
    print(f"{gate.name}: {gate.status} at {gate.threshold}")
call(publish_thresholds, slug, body=models.Publication(run_id=run.id, target_accuracy=0.9))
Path("thresholds.json").write_text(json.dumps(call(fetch_channel, slug).to_dict()))

# Every Monday, check the gates on the rows that have been added since.
new = models.NewMonitor(dataset_id=dataset.id, cron="0 6 * * 1", rows=models.NewMonitorRows.NEW)
call(create_monitor, slug, body=new)
print(f"health: {call(read_health, slug).status}")

# Take the rows out again.
Path("exported.jsonl").write_bytes(call(export_jsonl, dataset.id).payload.read())
