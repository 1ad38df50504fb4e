"""Several labels a row, and columns that share a heading."""

import json

import pytest

import jevboard
from jevboard.errors import InputError
from jevboard.formats.checked import check_file
from jevboard.formats.draft import draft_questions
from jevboard.formats.preview import preview
from tests.formats.samples import as_csv, as_jsonl, as_parquet, as_xlsx, opened, zipped
from tests.shared import shared

TEXTS = ["Charged twice and it crashes", "Ten more seats please", "Thanks, all good"]
LISTS = [["billing", "tech"], ["sales"], []]
LABELS = [
    {"billing": True, "tech": True, "sales": False},
    {"billing": False, "tech": False, "sales": True},
    {"billing": False, "tech": False, "sales": False},
]
NOULS = {tag: {"type": "noul", "instructions": tag} for tag in LABELS[0]}
TEAM = {"team": {"type": "choice", "instructions": "?", "criteria": {"billing": "", "tech": ""}}}


def checked(data, questions=None, earlier=None, **mapping):
    return check_file(opened(data, questions, earlier, **mapping), require_labels=False)


def labels(data, questions=None, earlier=None, **mapping):
    return [row.labels for row in checked(data, questions, earlier, **mapping).rows()]


def refusal(data, questions=None, **mapping):
    with pytest.raises(InputError) as error:
        checked(data, questions, **mapping)
    return " ".join(map(str, error.value.problems))


def doccano(lists=LISTS):
    rows = enumerate(zip(TEXTS, lists, strict=False))
    return as_jsonl({"id": number, "text": text, "label": tags, "Comments": []} for number, (text, tags) in rows)


def table(cells, heading="tags"):
    return as_csv([["text", heading], *zip(TEXTS, cells, strict=False)])


def task(text, *annotations):
    results = ([{"from_name": "topics", "value": {"choices": tags}}] if tags else [] for tags in annotations)
    return {"data": {"text": text}, "annotations": [{"result": one} for one in results], "predictions": []}


JIRA = [["Summary", "Labels", "Labels"], *([text, *tags, "", ""][:3] for text, tags in zip(TEXTS, LISTS, strict=True))]
AS_LISTS = {
    "doccano": doccano(),
    "doccano's zip": zipped({"ann.jsonl": doccano(), "bo.jsonl": doccano([["tech", "billing"], [], []])}),
    "Label Studio": json.dumps(list(map(task, TEXTS, LISTS))).encode(),
    "Label Studio's CSV": table(['{"choices": ["billing", "tech"]}', "sales", ""], "topics"),
    "jev-eval's shape": as_jsonl({"state": t, "labels": {"about": tags}} for t, tags in zip(TEXTS, LISTS, strict=True)),
    "pandas": table(map(str, LISTS)),
    "NumPy": table(["['billing' 'tech']", "['sales']", "[]"]),
    "repeated columns": as_csv([["text", "Labels", "Labels"], *JIRA[1:]]),
}


@pytest.mark.parametrize("questions", [None, NOULS], ids=["alone", "asked"])
@pytest.mark.parametrize("kind", AS_LISTS)
def test_each_tag_becomes_a_yes_or_a_no(kind, questions):
    found = labels(AS_LISTS[kind], questions, empty_tags="no")
    assert [{key: label for key, label in one.items() if key != "Comments"} for one in found] == LABELS


@pytest.mark.slow
def test_parquet_and_workbooks_have_tags_too():
    assert labels(as_parquet({"text": TEXTS, "labels": LISTS}), empty_tags="no") == LABELS
    assert labels(as_xlsx(issues=JIRA), NOULS, state="Summary", empty_tags="no") == LABELS


@pytest.mark.parametrize("both", ["billing, tech", "billing;Tech ", "tech|billing", "billing#tech", "{billing,tech}"])
def test_text_is_split_where_the_questions_or_the_mapping_show_it_to_be_tags(both):
    data = table([both, "sales", ""])
    assert labels(data, NOULS, empty_tags="no") == LABELS
    assert labels(data, tags={"tags": list(NOULS)}, empty_tags="no") == LABELS
    assert labels(data)[0] == {"tags": both}


def test_a_tag_keeps_the_signs_that_are_its_own():
    assert labels(table(["C#, #ui", "#ui"]), tags="tags")[1] == {"C#": False, "#ui": True}
    assert labels(table(['["a, b", "c"]', "a, b"]), tags="tags")[1] == {"a, b": True, "c": False}


def test_a_row_with_no_tag_is_unlabeled_until_the_mapping_says_that_none_applies():
    unsaid = checked(doccano())
    assert [row.labels for row in unsaid.rows()] == [*LABELS[:2], {}]
    assert any('"empty_tags": "no"' in one and "in 1 row" in one for one in unsaid.warnings)
    assert not any("empty_tags" in one for one in checked(doccano(), empty_tags="unlabeled").warnings)


def test_a_row_that_nobody_labeled_or_on_which_people_disagree_never_counts_as_no():
    tasks = [task("a", LISTS[0]), task("b"), task("c", ["tech"], ["billing"])]
    for data in (json.dumps(tasks).encode(), doccano([LISTS[0], None, "NA"])):
        assert labels(data, empty_tags="no") == [{"billing": True, "tech": True}, {}, {}]


def test_a_noul_that_is_no_tag_of_the_file_stays_unlabeled_unless_it_is_named():
    questions = NOULS | {"urgent": {"type": "noul", "instructions": "?"}}
    assert labels(doccano(), questions)[0] == LABELS[0]
    assert labels(doccano(), questions, tags={"label": ["Urgent", "tech"]})[0] == {"urgent": False, "tech": True}


def test_a_label_with_a_column_of_its_own_outweighs_a_tag():
    data = as_csv([["text", "tech", "tags"], ["a", "no", "tech, billing"], ["b", "", "sales"]])
    found = checked(data, NOULS)
    assert [row.labels.get("tech") for row in found.rows()] == [False, None]
    assert any('The tag "tech"' in one for one in found.warnings)


def test_lists_that_are_not_tags_are_read_as_before():
    assert labels(doccano([["billing"], ["tech"]])) == [{"label": "billing"}, {"label": "tech"}]
    assert labels(doccano([[0, 1], [1, 0]]))[0] == {"label": [0, 1]}
    assert labels(doccano(), tags=[])[0] == {"label": LISTS[0]}
    [row] = checked(as_jsonl([{"text": "a", "team": "tech", "tags": ["vip", "eu"]}]), TEAM).rows()
    assert (row.labels, row.meta) == ({"team": "tech"}, {"tags": ["vip", "eu"]})


def test_thousands_of_tags_are_refused_with_the_cause_and_the_ways_out():
    data = as_jsonl({"text": f"text {n}", "tags": ["common", f"tag-{n}"]} for n in range(3_000))
    assert '"tags" has 3,001 different tags' in refusal(data)
    assert 'the commonest, "common"' in refusal(data)
    assert labels(data, tags={"tags": ["common", "tag-1"]})[0] == {"common": True, "tag-1": False}


def test_what_cannot_be_tags_is_refused_with_the_cause():
    assert 'line 2: "label" must be a list of tags' in refusal(doccano([["a"], [[0, 5, "PER"]]]), tags="label").lower()
    assert 'Did you mean "label"?' in refusal(doccano(), tags="lable")
    assert "both text and label" in refusal(doccano(), state="text", tags="text")
    assert "cannot be given other meanings" in refusal(doccano(), values={"label": {"tech": "it"}})
    two = as_jsonl([{"text": "a", "topics": ["x", "other"], "intents": ["y", "Other"]}])
    assert 'Both "topics" and "intents" list "other"' in refusal(two)


def test_the_next_file_has_a_no_for_each_earlier_tag_and_is_asked_anew_about_empty_rows():
    first = opened(doccano(), None, empty_tags="no").for_the_next_file()
    later = doccano([["Sales"], ["legal"], []])
    nothing = dict.fromkeys([*NOULS, "legal"], False)
    assert labels(later, None, first) == [nothing | {"sales": True}, nothing | {"legal": True}, {}]
    chosen = opened(doccano(), None, tags={"label": ["sales"]}).for_the_next_file()
    assert labels(later, None, chosen)[:2] == [{"sales": True}, {"sales": False}]


def test_repeated_columns_are_one_list_unless_one_is_named_by_its_number():
    data = as_csv([["text", "Note", "Note"], ["a", "x", "y"], ["b", "", "z"], ["c", "", ""]])
    assert [row.meta for row in checked(data).rows()] == [{"Note": ["x", "y"]}, {"Note": ["z"]}, {}]
    assert next(checked(data, state=["text", "Note"]).rows()).state == {"text": "a", "Note": ["x", "y"]}
    assert next(checked(data, meta=[2]).rows()).meta == {"Note": "x"}


@pytest.mark.parametrize("mapping", [{}, {"meta": [2]}, {"tags": [3]}, {"tags": {"Labels": ["tech"]}}])
def test_a_previews_mapping_gives_the_same_rows_when_it_is_sent_back(mapping):
    first = opened(as_csv(JIRA), None, state="Summary", **mapping)
    again = opened(as_csv(JIRA), None, **first.mapping().model_dump())
    assert preview(again).rows == preview(first).rows != []


def test_the_shared_files_are_read_as_their_notes_say():
    several = checked(shared("inputs", "field", "several-labels.jsonl").read_bytes(), empty_tags="no")
    assert [row.labels for row in several.rows()] == LABELS
    drafted = draft_questions(several.census).questions
    assert {qid: one["type"] for qid, one in drafted.items()} == dict.fromkeys(NOULS, "noul")
    with pytest.warns(UserWarning, match="tag"):
        row = jevboard.load_rows(shared("inputs", "field", "repeated-columns.csv"), mapping={"state": "Summary"})[0]
    assert (row.meta["Labels"], row.meta["Comment"]) == (["card", "refund"], ["Called back", "Refunded"])
    assert [row.labels[tag] for tag in ("card", "refund", "crash")] == [True, True, False]


def test_class_numbers_as_numpy_prints_them_are_several_tags():
    data = as_csv([["text", "label"], ["a", "[ 3 12]"], ["b", "[3]"]])
    assert labels(data, tags=["label"]) == [{"3": True, "12": True}, {"3": True, "12": False}]


def test_the_key_is_never_a_column_of_tags():
    data = b"text,tags,team\nIt broke,urgent,tech\n"
    questions = TEAM | {"urgent": {"type": "noul", "instructions": "?"}}
    assert labels(data, questions, key="tags") == [{"team": "tech"}]
    assert "both the key and a label" in opened(data, questions, key="tags", tags=["tags"]).asks[0]
