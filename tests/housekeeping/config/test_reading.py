import jsonschema_rs
import pytest

from app.housekeeping.config.reading import read_source
from app.housekeeping.config.schemas import json_schema
from jevboard.errors import InputError
from tests.housekeeping.config.files import EXAMPLE, desk, loaded


def refused(text):
    with pytest.raises(InputError) as caught:
        read_source(text)
    return [str(problem) for problem in caught.value.problems] or [caught.value.detail]


def test_names_stay_as_typed_and_in_order():
    options = "options: [yes, no, on, 010, 1.10, true]"
    source = read_source(desk("name: 1.10", "questions:", "  no:", "    kind: choice", f"    {options}"))
    assert source.content.projects["desk"].name == "1.10"
    assert list(source.configs["desk"].questions["no"]["criteria"]) == ["yes", "no", "on", "010", "1.10", "true"]


def test_every_problem_is_named_at_once_with_its_line():
    text = desk(
        "setings: {}",
        "questions:",
        "  team:",
        "    kind: choice",
        "    options: [a, b]",
        "    instrutions: Which?",
        "goal: {target_accuracy: 95}",
        "monitors:",
        "  - dataset: rows",
        "    cron: 0 6 * * 1",
        "    dataset_id: 3",
        "audit_plans:",
        "  - size: 10",
        "webhooks:",
    )
    assert refused(text + "  Bad Slug: {}\n") == [
        'line 3: "setings" is not a key here. Did you mean "settings"?',
        'line 8: Question "team": "instrutions" is not a key of a question. Did you mean "instructions"?',
        "line 9: goal.target_accuracy: input should be less than or equal to 1.",
        'line 13: "dataset_id" is not a key here. Did you mean "dataset"?',
        "line 15: audit_plans.cron: this is required.",
        "line 16: webhooks: give a list, or [] for none.",
        "line 17: Use up to 63 lower-case letters, digits, hyphens and underscores, such as ticket-routing.",
    ]


@pytest.mark.parametrize(
    ("text", "start"),
    [
        (desk("name: a", "name: b"), 'line 4: The key "name" appears twice'),
        (desk("name: a") + "  desk: {}\n", 'line 4: The key "desk" appears twice'),
        (desk("name: a") + "\tgoal: {}\n", "line 4: Not valid JSON or YAML"),
        (desk("goal: {target_accuracy: 0.9, thresholds: {team: 0.5}}"), 'line 3: "thresholds" is not a key here'),
        (desk("model: jev-latest"), "line 3: There are no questions"),
        (desk("text_retention: {text_days: false}"), "line 3: text_retention.text_days: give a number of days"),
        (desk("settings: {retention_days: true}"), "line 3: settings.retention_days: give a number of days"),
        ("# nothing yet\n", "The file needs `projects`"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(text, start):
    assert refused(text)[0].startswith(start)


def test_a_schedule_that_yaml_takes_for_an_alias_gets_a_hint():
    assert "in quotes" in refused(desk("audit_plans:", "  - cron: */5 * * * *"))[0]


@pytest.mark.parametrize("entry", ["url: {}", "{}", "{{{}: x}}", "{{url: '${{A}}', format: {}}}"])
def test_an_address_in_the_file_is_refused_and_not_repeated(entry):
    said = refused(desk("webhooks:", "  - " + entry.format("'https://chat.test/private-path'")))
    assert all(one.startswith("line 4: ") and "chat.test" not in one for one in said)


def test_projects_share_parts_through_anchors():
    shared = desk("settings: &usual {retention_days: 30, wrong_cost: 5}")
    content = read_source(shared + "  shop:\n    settings: {<<: *usual, wrong_cost: 9}\n").content
    assert content.projects["shop"].settings.model_dump(exclude_unset=True) == {"retention_days": 30, "wrong_cost": 9}


def test_the_schema_for_editors_takes_the_manuals_example_and_finds_a_slip():
    validator = jsonschema_rs.validator_for(json_schema())
    assert validator.is_valid(loaded(EXAMPLE))
    for right, wrong in [("wrong_cost", "wrng_cost"), ("kind", "knd"), ("${PAGER_WEBHOOK}", "https://pager.test")]:
        assert not validator.is_valid(loaded(EXAMPLE.replace(right, wrong)))
