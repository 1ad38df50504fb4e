from tests.team import plausible, tickets


def test_an_answer_with_no_confidence_is_warned_of_wherever_its_figures_go(site):
    rows, usual = tickets(70), plausible()

    def answer(state, questions):
        reply = usual(state, questions)
        team = reply["answers"]["team"]
        team["probabilities"] = {team["choice"]: team.pop("confidence")}
        return reply

    assert site.run(tickets(5, 100))["warnings"] == []
    site.jev.answer = answer
    run = site.run(rows)
    (warning,) = run["warnings"]
    assert warning.startswith("The answers to team have no confidence")
    cache = site.page(f"/api/v1/runs/{run['id']}/cache.jsonl").encode()
    for same in (run, site.post(f"/runs/{run['id']}/rescore"), site.upload("/projects/desk/runs/import", cache)):
        assert warning in site.get(f"/runs/{same['id']}/report")["warnings"]
    assert site.page(f"/runs/{run['id']}").count("The answers to team") == 1
    assert warning in site.publish(run, target_accuracy=0.8, force=True)["warnings"]
