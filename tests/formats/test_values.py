"""The mapping's `values` and `key`, lists of one label, and the words for a missing value."""

import io

import pytest

from jevboard.errors import InputError
from jevboard.formats.labeled import DataFile
from jevboard.formats.mapping import Mapping, parse_mapping
from jevboard.formats.problems import Findings
from jevboard.formats.values import with_earlier_values
from tests.formats.samples import HEADER, QUESTIONS, ROWS, as_csv, as_jsonl, check, lines, load, refused, table


def teams(*cells):
    return as_csv([["text", "team"], *([f"row {n}", cell] for n, cell in enumerate(cells))])


def labels(data, questions=QUESTIONS, **mapping):
    return [row.labels.get("team") for row in load(data, questions, **mapping)]


def test_class_numbers_and_other_spellings_go_through_the_value_mapping():
    data = teams("0", "1.0", " Bugs", "sales", "9")
    assert lines(refused(data)) == [2, 3, 4, 6]
    assert ('"values"' in refused(data).detail, '"values"' in refused(teams("bugs")).detail) == (True, False)
    values = {"team": {"0": "billing", "1": "sales", "bugs": "tech", "9": None}}
    assert labels(data, values=values) == ["billing", "sales", "tech", "sales", None]


def test_values_are_mapped_once_and_in_any_shape_of_row():
    data = as_jsonl({"state": "a", "labels": {"team": cell}} for cell in (True, 1, ["sales"], "tech"))
    values = {"team": {"1": "billing", "sales": "tech", "tech": "sales"}}
    assert labels(data, None, values=values) == [True, "billing", "tech", "sales"]


def test_values_that_cannot_be_used_are_named():
    assert 'Did you mean "team"?' in refused(teams("tech"), values={"tema": {"0": "tech"}}).problems[0].message
    assert '"legal" does not fit' in refused(teams("0"), values={"team": {"0": "legal"}}).problems[0].message
    for text in ('{"values": {"0": "tech"}}', '{"values": {"team": {"0": NaN}}}'):
        with pytest.raises(InputError, match="cannot be used"):
            parse_mapping(text)


@pytest.mark.parametrize("word", ["NA", "N/A", "#N/A", "NaN", "NULL", "\\N", "<NA>", "null"])
def test_a_word_for_a_missing_value_is_no_label_and_is_counted(word):
    checked = check(as_csv([["text", "team"], [word, "tech"], ["b", word], ["c", f" {word} "]]))
    assert [(row.state, row.labels) for row in checked.rows()] == [(word, {"team": "tech"}), ("b", {}), ("c", {})]
    assert 'under "team" counts as no label in 2 rows (first on line 3)' in checked.warnings[0]


def test_an_option_named_na_is_a_label_and_so_may_it_be_with_no_questions():
    regions = {"team": {"type": "choice", "instructions": "Where?", "criteria": {"NA": None, "EU": None}}}
    assert labels(teams("na", "EU", "NULL"), regions) == ["NA", "EU", None]
    checked = check(teams("NA", "EU"), None, labels={"team": "team"})
    assert [row.labels for row in checked.rows()] == [{"team": "NA"}, {"team": "EU"}]
    assert "is kept as a label" in checked.warnings[0]


def test_a_list_of_one_is_that_label_and_a_list_of_two_is_refused_by_line():
    def listing(*cells):
        return as_jsonl({"text": "a", "team": cell} for cell in cells)

    assert labels(listing(["tech"], [], ["tech"], [None])) == ["tech", None, "tech", None]
    assert labels(teams("['tech']", "[]", '["sales"]')) == ["tech", None, "sales"]
    error = refused(listing(["tech"], ["tech", "sales"]))
    assert (lines(error), "several labels" in error.problems[0].message) == ([2], True)


def test_the_key_is_kept_in_the_meta_whatever_else_is_left_out():
    data = as_csv([[*HEADER, "Ticket"], *([*row, f"T{n}"] for n, row in enumerate(table()))])
    assert [row.meta for row in load(data, key="ticket", meta=[])] == [{"Ticket": f"T{n}"} for n in range(3)]
    assert "Ticket" not in load(data, None, key="ticket")[0].labels
    assert "no column" in refused(data, key="number").problems[0].message
    specified = as_jsonl([{"id": 7, "state": ROWS[0].state, "labels": ROWS[0].labels}])
    assert load(specified, key="id")[0].meta == {"id": 7}


def test_labels_that_are_matched_by_key_need_no_state():
    data = DataFile(io.BytesIO(b"ID,team\n7,tech\n"), QUESTIONS, Mapping(key="id"), by_key=True)
    [row] = data.rows(Findings())
    assert (data.key, row.state, row.labels, row.meta) == ("ID", "", {"team": "tech"}, {"ID": "7"})


@pytest.mark.parametrize("table", [{"0": "tech", "1": "legal"}, {"0": "tech", "sales": "billing"}])
def test_earlier_values_that_the_questions_have_outgrown_are_dropped_whole(table):
    assert with_earlier_values(None, {"team": table, "mood": {"7": None}}, QUESTIONS) == {"mood": {"7": None}}
