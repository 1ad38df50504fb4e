import json

import pytest

from app.core.db.tables.datasets import ERASED
from app.core.kit.matching import Phrase, values_in
from jevboard.formats.hashes import to_json


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("José Núñez", "José\r\nNúñez"),
        ("José Núñez", "José  Núñez"),
        ("José Núñez", "José\xa0Núñez"),
        ("José Núñez", "Jose\u0301 Nu\u0301n\u0303ez"),
        ("Jose\u0301  Núñez\u200b", "JOSÉ NÚÑEZ"),
        ("Núñez José", "Nú\xadñez Jo\u200bse\u200d\u0301"),
        ("Kim Lee", "kim\tLEE"),
        ("Kim Lee", "Ｋｉｍ\u3000Ｌｅｅ"),
        ("O'Neil-Smith", "O\u2019Neil\u2011Smith"),
        ("strasse", "Straße"),
        ("Işıl İnce", "IŞIL ince"),
        ("山田太郎", "山田 太郎"),
    ],
)
def test_text_that_reads_the_same_matches_and_is_found_where_it_is_written(typed, written):
    phrase, text = Phrase(typed, whole_words=True), f"Größe:  {written} \n wrote"
    assert phrase.is_in({"messages": [{"body": text}]})
    assert phrase.may_be_in(to_json(written))
    assert [text[start:stop] for start, stop in phrase.spans(text)] == [written]
    assert phrase.is_in(f"The server said {json.dumps(text)}")


@pytest.mark.parametrize(
    ("typed", "written", "whole"),
    [
        ("Tom", "Tom's order", True),
        ("Tom", "tomorrow, says tom_84", True),
        ("Tom", "see you tomorrow", False),
        ("Tom", "a customer", False),
        ("राम", "रामायण", False),
        ("4711", "ORD4711", True),
        ("4711", "47110", False),
        ("kim@example.com", "Write to <kim@example.com>.", True),
        ("kim@example.com", "请联系kim@example.com谢谢", True),
        ("kim@example.com", "jo.kim@example.com", False),
        ("kim@example.com", "kim@example.com.au", False),
        ("@example.com", "kim@example.com", True),
        ("山田", "私は山田です", True),
        ("김철수", "김철수가", True),
    ],
)
def test_a_whole_word_is_not_part_of_a_longer_one(typed, written, whole):
    assert Phrase(typed).is_in(written)
    assert Phrase(typed, whole_words=True).is_in(written) is whole


def test_only_values_match_and_each_by_itself():
    state = {
        "customer": {"names": ["Kim", "Lee"], "order": 4711, "note": None},
        "dir": r"C:\new",
        "was": ERASED,
    }
    assert list(values_in(state["customer"], "state")) == [
        ("state.names", "Kim"),
        ("state.names", "Lee"),
        ("state.order", "4711"),
    ]
    typed = "tom", "kim lee", "null", "erased", "kím", "471", "new"
    assert [one for one in typed if Phrase(one).is_in(state)] == ["471", "new"]
