import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jev_eval.dataset import parse_inline as reference_inline

from jevboard.errors import InputError
from jevboard.formats.config import parse_config, parse_inline, read_config, sort_config

WIRE = {
    "broken": {"type": "noul", "instructions": "Broken?", "criteria": {"true": "Dents"}},
    "desk": {"type": "choice", "instructions": {"task": "Pick"}, "criteria": {"z": None, "a": ["x"]}},
    "mood": {"type": "score", "instructions": "Mood?", "criteria": ["Calm", {"level": "Cross"}]},
}


def refusal(document):
    with pytest.raises(InputError) as caught:
        read_config(document if isinstance(document, bytes) else json.dumps(document).encode())
    return caught.value


def test_the_wire_shape_is_kept_as_written():
    assert json.dumps(parse_config({"questions": WIRE}).questions) == json.dumps(WIRE)


def test_jev_sorts_shape_becomes_the_wire_shape():
    config = parse_config({"concurrency": 8, "questions": {"q": {"options": ["b", "a"], "kind": "choice"}}})
    assert json.dumps(config.questions) == (
        '{"q": {"type": "choice", "instructions": "q", "criteria": {"b": "b", "a": "a"}}}'
    )
    assert (config.model, config.warnings) == (None, [])


def test_the_export_has_only_jev_sorts_keys():
    exported = sort_config(WIRE, "jev-1.14.0")
    assert list(exported["questions"]["desk"]) == ["kind", "instructions", "options"]
    assert list(exported["questions"]["mood"]) == ["kind", "instructions", "levels"]
    assert parse_config(exported).questions == WIRE


NAME = st.text(st.characters(codec="utf-8"), min_size=1, max_size=6).filter(str.strip)


@settings(derandomize=True, database=None, max_examples=40, deadline=None)
@given(st.dictionaries(NAME, st.none() | NAME, min_size=2), st.lists(NAME, min_size=2, max_size=10, unique=True))
def test_any_questions_round_trip_through_the_export(options, levels):
    questions = {
        "b": {"type": "choice", "instructions": "?", "criteria": options},
        "a": {"type": "score", "instructions": "?", "criteria": levels},
    }
    config = read_config(json.dumps(sort_config(questions, "m"), ensure_ascii=False).encode())
    assert (json.dumps(config.questions), config.model) == (json.dumps(questions), "m")


def test_yaml_names_stay_as_typed():
    config = read_config(b"""
base: &base {kind: choice}
questions:
  renew: {<<: *base, options: {yes: on, no: ~, 01: 1.10}}
  stars: {kind: score, levels: [1, 2.50, true]}
  late: {kind: noul, criteria: {true: After the date}}
""")
    assert [question["criteria"] for question in config.questions.values()] == [
        {"yes": "on", "no": None, "01": "1.10"},
        ["1", "2.50", "true"],
        {"true": "After the date"},
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_is_read(encoding):
    assert read_config(json.dumps({"questions": WIRE}).encode(encoding)).questions == WIRE


@pytest.mark.parametrize(
    ("question", "says"),
    [
        ({"kind": "noul", "instruction": "?"}, '"instruction" is not a key of a question. Did you mean "instructions"'),
        ({"kind": "choise"}, 'Did you mean "choice"'),
        ({"kind": "noul", "type": "score"}, 'one "kind"'),
        ({"kind": "choice"}, 'needs "options"'),
        ({"kind": "choice", "levels": ["a", "b"]}, 'takes "options"'),
        ({"kind": "choice", "options": ["a", "a"]}, "twice"),
        ({"kind": "choice", "options": list(range(256))}, "at most 255"),
        ({"kind": "score", "levels": list(range(11))}, "at most 10"),
        ({"kind": "score", "levels": ["a", None]}, "null"),
        ({"kind": "noul", "criteria": {"maybe": "?"}}, '"true" and "false"'),
        ({"kind": "noul", "instructions": {"x": float("nan")}}, "NaN"),
        ({"kind": "noul", "instructions": "\ud83d"}, "broken character"),
        ("noul", "must be a map"),
    ],
)
def test_a_question_that_jev_would_not_take_is_refused(question, says):
    assert says in str(refusal({"questions": {"q": question}}))


def test_all_of_a_configs_problems_are_listed():
    questions = {qid: {"kind": "noul"} for qid in ["_row", "a\n", "\ud800", " "]}
    assert len(refusal({"model": "x\0", "questions": questions}).problems) == 5


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (b'{"questions": {"a": {}, "a": {}}}', "twice"),
        (b"questions:\n  a: 1\n  a: 2\n", "line 3: The key"),
        (b'{"questions":\n {"a" 1}}', "line 2"),
        (b"questions: [a\nb: c", "line 2"),
        (b"questions:\n\ta: 1", "not tabs"),
        (b"question: {}", 'Rename "question"'),
        (b"", '"questions"'),
        (BOMB.encode(), "aliases"),
        (b"a: &a [*a]", "nested"),
        (b'{"a":' * 5_000, "nested"),
        (b" " * 2**21, "1 MiB"),
    ],
    ids=range(11),
)
def test_a_file_that_is_no_config_is_refused_with_the_cause(data, says):
    assert says in str(refusal(data))


def test_questions_that_fill_the_budget_get_a_warning():
    assert "budget" in parse_config({"questions": {"q": {"kind": "noul", "instructions": "x" * 120_000}}}).warnings[0]


@pytest.mark.parametrize("spec", ["team:choice(b, a,,c d)", " urgent : noul ", "u:noul()", "m:score(1,2,3)"])
def test_inline_questions_are_jev_evals(spec):
    assert json.dumps(parse_inline(spec)) == json.dumps(reference_inline(spec))


@pytest.mark.parametrize("spec", ["team", ":noul", "a:choice(x)", "a:box", "a:score(x,y", "_row:noul"])
def test_a_bad_inline_question_is_refused(spec):
    with pytest.raises(InputError):
        parse_inline(spec)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_text_that_a_yaml_comment_cuts_short_is_warned_of(end):
    lines = [
        "# A whole line.",
        "concurrency: 4 # jev-sort's",
        "questions: # by id",
        "  team:",
        "    kind: choice # or score",
        "    instructions: Is it about order #12 or later?",
        "    options:",
        "      first: #1 in line",
        '      quoted: "issue #7" # meant as a comment',
        "      joined: C# code",
        "  stars:",
        "    kind: score",
        "    levels:",
        "      - 1 # poor",
        "      - 2",
    ]
    warnings = read_config(end.join(lines).encode()).warnings
    assert [warning.removesuffix(". To keep it, put the whole text in quotes.") for warning in warnings] == [
        'On line 6, YAML takes "#12 or later?" for a comment, which leaves "Is it about order"',
        'On line 8, YAML takes "#1 in line" for a comment, which leaves nothing',
        'On line 14, YAML takes "# poor" for a comment, which leaves "1"',
    ]


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("a: [" + ("[" * 300 + "]" * 300 + ",") * 300 + "]", "more than 60 levels"),
        ("a: [" + "1," * 100_000 + "]", "30,000 keys"),
        (json.dumps({"questions": {f"q{n}": {"kind": "noul"} for n in range(1001)}}), "may have 1,000"),
    ],
    ids=["deep", "long", "questions"],
)
def test_a_config_past_a_limit_is_refused_with_that_limit(text, limit):
    with pytest.raises(InputError, match=limit):
        read_config(text.encode())
