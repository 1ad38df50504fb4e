"""Applying a file of keyword rules to the rows behind a cache."""

import os
from pathlib import Path

import numpy as np

from app.core.kit.inputs import validate
from app.server.cli.output import warn
from jevboard.errors import InputError, Problem
from jevboard.evals.baselines import Predictor, Rules
from jevboard.evals.house_rule import Predictions
from jevboard.evals.outcomes import NONE, Outcomes
from jevboard.evals.questions import Questions
from jevboard.formats.config_syntax import load_document
from jevboard.formats.files import reading
from jevboard.formats.fitting import BaselineFit, dead_rules
from jevboard.formats.hashes import pairing_hash
from jevboard.formats.labeled import DataFile
from jevboard.formats.limits import MAX_CONFIG_BYTES
from jevboard.formats.mapping import parse_mapping
from jevboard.formats.problems import Findings, counted, listed


def predictions_of(rules_file: Path, data: Path, mapping: str | None, outcomes: Outcomes) -> Predictions:
    """Apply the rules to the run's rows. Rows are found by their state, so `data` may have more, in any order."""
    questions, layout = outcomes.source.questions, parse_mapping(mapping)
    with reading(rules_file) as file:
        findings = Findings()
        rules = validate(Rules, load_document(file.read(MAX_CONFIG_BYTES + 1), findings))
        warn(*findings.warnings)
        fitting = _fitting(rules, questions)
    predict = Predictor(rules)
    states, of_row = np.unique(outcomes.state, return_inverse=True)
    unseen = {state: place for place, state in enumerate(states.tolist())}
    predicted = {qid: np.full(len(states), NONE, np.int16) for qid in questions}
    with reading(data) as file:
        for row in DataFile(file, questions, layout, os.fspath(data)).rows():
            if (place := unseen.pop(int(pairing_hash(row.state), 16), None)) is not None:
                for qid, label in fitting.indexes(predict(row.state)).items():
                    predicted[qid][place] = label
        if unseen:
            raise InputError(
                f"It lacks {counted(len(unseen), 'state')} of the cache's {len(states):,}. "
                "Give the file and the --mapping that the run was made from."
            )
    return {qid: column[of_row] for qid, column in predicted.items()}


def _fitting(rules: Rules, questions: Questions) -> BaselineFit:
    """Fit the rules to the questions. A slip in the rules would hand Jev a pass, so it is refused."""
    fitting = BaselineFit.of_rules(rules, questions)
    problems = fitting.misfits() + dead_rules(rules)
    if unanswered := [qid for qid in questions if qid not in fitting.answered]:
        problems.append(f"There are no rules for {listed(unanswered)}. Add some, or only a default.")
    if problems:
        raise InputError("The rules do not fit the run.", [Problem(None, message) for message in problems])
    return fitting
