from tests.team import QUESTIONS, plausible, tickets


def test_a_row_that_two_calls_answered_counts_once_by_the_larger(site):
    answer = plausible()
    site.jev.answer = lambda state, asked: answer(state, asked) | {"usage": {"input_tokens": 70 + 10 * len(asked)}}
    run = site.run(tickets(5) + tickets(2))
    reworded = site.questions(QUESTIONS | {"team": QUESTIONS["team"] | {"instructions": "Whose is it?"}})
    again = site.finish(site.post(f"/runs/{run['id']}/repeat", {"question_set_id": reworded})["id"])
    usage = site.get(f"/runs/{again['id']}/report")["usage"]
    assert (again["input_tokens"], usage["calls"], usage["input_tokens"]) == (5 * 80, 5, 5 * 100)
