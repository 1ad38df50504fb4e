import pytest

from app.core.kit.complaints import for_a_page
from app.core.kit.inputs import Body, validate
from app.core.kit.schedules import Cron
from jevboard.errors import InputError
from jevboard.evals.goals import Goal


class Plan(Body):
    cron: Cron = "0 6 * * *"
    max_cost: float = 1
    dataset_id: int = 1
    rules: dict[str, int] = {}  # noqa: RUF012


@pytest.mark.parametrize(
    ("model", "fields", "for_programs", "for_people"),
    [
        (Plan, {"cron": "daily"}, "cron: give five fields", "Schedule: give five fields"),
        (Plan, {"max_cost": "x"}, "max_cost: input should be", "Spending cap: type a number"),
        (Plan, {"dataset_id": "x"}, "dataset_id: input should be", "Dataset: type a whole number."),
        (Plan, {"rules": {"my_key": "x"}}, "rules.my_key: input should be", "rules.my_key: type a whole number."),
        (Plan, {"max_kost": 1}, "max_kost: there is no such field.", "max_kost: there is no such field."),
        (
            Goal,
            {"target_accuracy": 0.9, "max_escalation": 0.2},
            "Give target_accuracy or max_escalation, not both.",
            "Give target accuracy or maximum escalation, not both.",
        ),
    ],
)
def test_programs_are_told_the_fields_name_and_people_a_plain_word(model, fields, for_programs, for_people):
    with pytest.raises(InputError) as refused:
        validate(model, fields)
    assert refused.value.detail.startswith(for_programs)
    assert for_a_page(refused.value).startswith(for_people)


def test_a_page_rewords_the_apis_names_in_any_message_but_not_a_users_own():
    assert for_a_page(InputError("Resume it with a higher max_cost.")) == "Resume it with a higher spending cap."
    theirs = 'The column "max_cost" is empty, and so are meta.max_cost and my_max_cost.'
    assert for_a_page(theirs) == theirs
