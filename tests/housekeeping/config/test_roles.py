import json

import pytest

from tests.housekeeping.config.files import EXAMPLE, apply, desk, export, loaded, problems, send, summaries
from tests.signing_in import member


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("wrong_cost: 20", "wrong_cost: 9"),
        ("days: 30", "days: 60"),
        ("slack", "teams"),
        ("health.changed", "check.failed"),
    ],
)
def test_an_editor_applies_the_shared_file_only_while_an_admins_parts_match(site, old, new):
    apply(site, EXAMPLE)
    editor, reworded = site.client("editor"), EXAMPLE.replace("this ticket", "it")
    before = export(site.http)
    assert "takes the admin role" in send(editor, "apply", reworded.replace(old, new), 403)["problems"][0]["message"]
    assert export(site.http) == before
    assert len(send(editor, "apply", reworded, variables={})["changes"]) == 1


def test_a_viewer_plans_and_learns_only_whether_the_webhooks_differ(site, names):
    apply(site, EXAMPLE)
    viewer = site.client("viewer")
    assert "Team chat" not in export(viewer)
    assert send(viewer, "plan", export(viewer))["changes"] == []
    names["inner.test"] = ["10.0.0.1"]
    planned = send(
        viewer, "plan", EXAMPLE.replace("Team chat", "Ours"), variables={"ROUTING_SLACK": "http://inner.test"}
    )
    assert summaries(planned) == ["Change the webhooks, in ways that only an admin sees"]
    assert not any(word in json.dumps(planned) for word in ("Team chat", "10.0.0.1"))


def test_an_admin_applies_the_plan_that_a_viewer_made(site):
    site.project("desk")
    file = desk("settings: {retention_days: 30}")
    planned = send(site.client("viewer"), "plan", file)
    assert summaries(apply(site, file, fingerprint=planned["fingerprint"])) == ["Change the settings"]


def test_a_token_for_one_project_exports_plans_and_applies_only_that(site):
    site.project("desk"), site.project("other")
    token = site.client("admin", project="desk")
    assert {key: list(value) for key, value in loaded(export(token)).items()} == {"projects": ["desk"]}
    assert token.get("/api/v1/config?project=other").status_code == 404
    for verb in ("plan", "apply"):
        beyond = send(token, verb, desk("name: Ours") + "  other: {}\n  new: {}\nwebhooks: []\n", 403)
        assert problems(beyond) == [
            (4, 'The project "other" is not among them.'),
            (5, 'The project "new" is not among them.'),
            (6, "These webhooks are for all projects."),
        ]
    assert summaries(send(token, "apply", desk("name: Ours"))) == ["Rename the project"]


def test_a_member_is_held_to_their_role_in_each_project(site):
    site.project("desk"), site.project("other")
    client = member(site, "member@example.com", desk="editor", other="admin")
    assert ["webhooks" in entry for entry in loaded(export(client))["projects"].values()] == [False, True]
    costly = desk("settings: {wrong_cost: 5}")
    send(client, "apply", costly, 403)
    send(client, "apply", costly.replace("desk", "other"))
    assert site.get("/projects/other/production/settings")["wrong_cost"] == 5
