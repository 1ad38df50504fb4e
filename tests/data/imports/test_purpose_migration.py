"""Staged files get their purpose, and baselines' kept answers say which rows the rules never read."""

import io
from importlib import import_module

import numpy as np
import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import create_engine

from app.runs.asking.arrays import npz

# Only the columns that the migration reads. Rows 1 and 2 of the run's dataset are erased.
BEFORE = """
    CREATE TABLE staged_files (id, predictions, merging);
    INSERT INTO staged_files VALUES (1, 0, 0), (2, 0, 1), (3, 1, 0);
    CREATE TABLE datasets AS SELECT 1 AS id, NULL AS precedent, '[[1, 3]]' AS erased;
    CREATE TABLE dataset_versions AS SELECT 1 AS id, 1 AS dataset_id;
    CREATE TABLE runs AS SELECT 1 AS id, 1 AS dataset_version_id;
    CREATE TABLE baselines (id, rules);
    INSERT INTO baselines VALUES (1, '{}'), (2, '{}'), (3, NULL), (4, '{}');
    CREATE TABLE run_arrays (run_id, name, data);
"""
KEPT = {
    "outcomes": {"position": [0, 1, 2, 3]},
    "baseline-1": {"predicted": [[0, 1, 0, 1]]},  # rules that told the erased rows apart, and so had their text
    "baseline-2": {"predicted": [[0, 1, 1, 0]]},  # rules that may have read "[text erased]"
    "baseline-3": {"predicted": [[0, 1, 1, 0]]},  # uploaded predictions, which need no text
    "baseline-4": {"predicted": [[0, -1, -1, 0]], "unread": [False, True, True, False]},
}


@pytest.fixture
def migrated():
    engine = create_engine("sqlite://")
    with engine.begin() as connection:
        connection.connection.executescript(BEFORE)
        for name, arrays in KEPT.items():
            connection.exec_driver_sql("INSERT INTO run_arrays VALUES (1, ?, ?)", (name, npz(arrays)))
        with Operations.context(MigrationContext.configure(connection)):
            import_module("migrations.versions.0033_stage_files_for_a_purpose").upgrade()
        yield lambda query: connection.exec_driver_sql(query).all()
    engine.dispose()


def test_each_waiting_file_keeps_what_it_was_for(migrated):
    assert migrated("SELECT * FROM staged_files") == [(1, "dataset_import"), (2, "label_merge"), (3, "baseline_import")]


def test_only_answers_that_may_be_to_erased_text_are_dropped(migrated):
    kept = migrated("SELECT name, data FROM run_arrays WHERE name != 'outcomes'")
    unread = {name: np.load(io.BytesIO(data))["unread"].sum() for name, data in kept}
    assert unread == {"baseline-1": 0, "baseline-3": 0, "baseline-4": 2}
