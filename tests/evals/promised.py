"""Files with a policy's promises, written by hand."""

from tests.evals.runs import TEAM


def file_with(groups, *, by="meta.language", limit=None, questions=None):
    """Each of `groups` is a value and its threshold, certified at 90%. `limit` is on misses of sales."""
    measured = {"accuracy": 0.98, "coverage": 0.8, "n": 500}
    counts = {"rows": 500, "covered": 400, "target": 0.9, "provisional": False, "certified": 0.95}
    policy = {"gated": ["team"], "by": by}
    policy["groups"] = [{"values": [value], "threshold": cut} | measured for value, cut in groups.items()]
    gates = {f"{by.removeprefix('meta.')} = {value}": counts for value in groups}
    if limit:
        missed = {"question": "team", "answer": "sales", "limit": limit, "threshold": 0.5, "rate": 0.0, "n": 300}
        policy["missed"] = [missed]
        gates["team catches sales"] = counts | {"covered": 300, "target": 1 - limit}
    return {
        "version": 1,
        "model": "jev-latest",
        "questions": {},
        "policy": policy,
        "definitions": questions or {"team": TEAM},
        "provenance": {"policyGates": gates, "policyRows": {"acted": 400 * len(groups), "total": 500 * len(groups)}},
    }
