import os
from datetime import timedelta

import pytest
from sqlalchemy import update

from app.core.db.engine import transaction
from app.core.db.tables.base import now
from app.core.db.tables.datasets import StagedFile
from app.core.settings import settings
from app.data.imports import form
from app.data.imports.roles import SAMPLE_ROWS
from tests.data.datasets.steps import dataset_in, form_fields, rows_of, stage, stored_rows, submit
from tests.databases import one_database
from tests.formats.samples import HEADER, QUESTIONS, RECORDS, as_csv, as_xlsx, table
from tests.shared import shared
from tests.team import jsonl, tickets

SHEET = as_csv([HEADER, *table()])


def staged_files():
    return list((settings().data_dir / "uploads").iterdir())


def age(**changes):
    with transaction() as session:
        session.execute(update(StagedFile).values(**changes))


def test_a_spreadsheet_alone_gives_a_dataset_and_questions_to_run(site):
    response = submit(site, stage(site, SHEET, "week 7.csv"), ask1="Which desk takes this?")
    made = site.get(f"/datasets/{dataset_in(response)}")
    questions = site.get(f"/question-sets/{made['question_set_id']}")["questions"]
    assert {qid: one["type"] for qid, one in questions.items()} == {"team": "choice", "urgent": "noul", "mood": "score"}
    assert questions["team"]["instructions"] == "Which desk takes this?"
    assert (made["name"], rows_of(site, made["id"])[2]["meta"]) == ("week 7", {"via": "mail"})
    assert f"/runs/new?dataset_id={made['id']}&amp;question_set_id={made['question_set_id']}" in response.text
    assert staged_files() == []


@one_database
def test_questions_that_match_the_columns_are_chosen_over_newer_ones(site):
    asked = site.questions(QUESTIONS)
    site.questions({"spam": {"kind": "noul"}})
    made = dataset_in(submit(site, stage(site, SHEET)))
    assert (rows_of(site, made), site.get(f"/datasets/{made}")["question_set_id"]) == (RECORDS, asked)


@one_database
def test_rows_in_jsonl_are_drafted_from_too(site):
    made = dataset_in(submit(site, stage(site, jsonl(tickets(30)), "rows.jsonl")))
    assert rows_of(site, made) == tickets(30)
    assert list(site.get("/question-sets/1")["questions"]) == ["team", "urgent", "mood"]


@one_database
def test_each_column_takes_the_role_that_it_is_given(site):
    address = stage(site, b"subject,body,desk,id,junk\nHi,It broke,tech,7,x\nYo,Refund,billing,8,y\n")
    roles = {"role0": "state", "role1": "state", "role2": "label", "role3": "meta", "role4": "skip"}
    made = dataset_in(submit(site, address, **roles, key2="team"))
    first = {"state": {"subject": "Hi", "body": "It broke"}, "labels": {"team": "tech"}, "meta": {"id": "7"}}
    assert rows_of(site, made)[0] == first


@one_database
def test_the_sheet_header_encoding_and_first_level_can_be_changed(site):
    def imported(content, **changes):
        return [
            (row["state"], *row["labels"].values())
            for row in rows_of(site, dataset_in(submit(site, stage(site, content), **changes)))
        ]

    book = as_xlsx(Old=[["text", "team"], ["old", "tech"]], New=[["team", "text"], ["sales", "new"]])
    assert imported(book, sheet="New") == [("new", "sales")]
    assert imported(b"first row,a\nsecond row,b\n", header="none") == [("first row", "a"), ("second row", "b")]
    assert imported("text,kind\nПривет,a\n".encode("cp1251"), encoding="cp1251") == [("Привет", "a")]
    assert imported(b"text,mood\na,1\n", questions=site.questions(), first_level="0") == [("a", "middle")]


@one_database
def test_a_file_that_cannot_be_imported_yet_says_why(site):
    assert "a PDF" in site.page(stage(site, b"%PDF-1.7"))
    assert "Choose the column that holds the text" in submit(site, stage(site, SHEET), role0="meta").text
    site.questions(QUESTIONS)
    assert "line 2: &#34;biling&#34; does not fit" in site.page(
        stage(site, b"text,team,urgent\na,biling,no\nb,tech,no\n")
    )
    assert site.get("/projects/desk/datasets")["total"] == 0


@one_database
def test_a_refused_import_keeps_the_choices_and_can_be_tried_again(site):
    site.questions(QUESTIONS)
    address = stage(site, b"text,team,urgent\na,tech,no\nb,legal,no\n")
    response = submit(site, address, name="Mine")
    assert "line 3: &#34;legal&#34; does not fit" in response.text
    assert ("name", "Mine") in form_fields(response.text)
    assert len(rows_of(site, dataset_in(submit(site, address, questions="draft")))) == 2


def test_rows_are_added_under_the_datasets_own_questions(site):
    made = site.dataset(tickets(2), question_set_id=site.questions())
    assert dataset_in(submit(site, stage(site, b"text,Urgent\na,Y\n", path=f"/datasets/{made}/add"))) == made
    assert rows_of(site, made)[2] == {"state": "a", "labels": {"urgent": True}}


def test_a_long_import_shows_progress_and_pressing_import_again_stores_it_once(site, between_batches, monkeypatch):
    monkeypatch.setattr(form, "SMALL_BYTES", 0)
    address, seen = stage(site, SHEET), []
    fields = dict(form_fields(site.page(address)))
    between_batches += [lambda _: seen.append(site.page(address)), lambda _: site.http.post(address, data=fields)]
    assert "Importing rows.csv" in submit(site, address).text
    assert "is being imported" in site.page("/projects/desk/datasets")
    site.work()
    dataset_in(site.http.post(address, data=fields, follow_redirects=True))
    assert "2 of 3 rows" in seen[0]
    assert site.get("/projects/desk/datasets")["total"] == 1
    site.project("other")
    assert site.client("editor", "other").get(address).status_code == 404
    assert site.http.post(address + "/cancel").status_code == 409


def test_a_cancelled_import_stores_nothing(site, between_batches):
    address = stage(site, SHEET)
    between_batches.append(lambda _: site.http.post(address + "/cancel"))
    assert submit(site, address).status_code == 404
    assert (site.get("/projects/desk/datasets")["total"], staged_files(), stored_rows()) == (0, [], 0)


def test_a_file_that_nobody_came_back_to_is_removed(site):
    address = stage(site, SHEET)
    [file] = staged_files()
    assert file.stat().st_mode & 0o077 == 0
    os.utime(file, (0, 0))
    site.work()
    assert address in site.page("/projects/desk/datasets")
    assert staged_files() == [file]
    age(touched_at=now() - timedelta(days=2))
    site.work()
    assert staged_files() == []
    site.page(address, 404)


@one_database
def test_a_file_sorted_by_its_label_is_drafted_from_all_of_its_rows(site):
    rows = [[f"ticket {n}", "billing" if n < SAMPLE_ROWS else "tech", n % 2] for n in range(SAMPLE_ROWS + 2)]
    dataset_in(submit(site, stage(site, as_csv([["text", "team", "urgent"], *rows]))))
    assert list(site.get("/question-sets/1")["questions"]["team"]["criteria"]) == ["billing", "tech"]


@one_database
def test_the_shared_tsv_is_seen_to_have_no_header(site):
    address = stage(site, shared("data", "raw", "query-wellformedness-dev.tsv").read_bytes(), "dev.tsv")
    assert site.get(f"/datasets/{dataset_in(submit(site, address, key1='formed'))}")["rows"] == 3750
    assert list(site.get("/question-sets/1")["questions"]) == ["formed"]


def shown(site, address, **changes):
    """The preview's fields, after these have been changed one at a time."""
    fields = dict(form_fields(site.page(address)))
    for name, value in changes.items():
        fields = dict(form_fields(site.page(address, **fields | {name: value})))
    return fields


def roles_in(fields):
    return [value for name, value in fields.items() if name.startswith("role")]


@one_database
@pytest.mark.parametrize(
    ("content", "chosen"),
    [
        (b"text,team\na,tech\nb,sales\n", "draft"),
        (b"text,team,mood\na,red,sunny\nb,blue,grim\n", "draft"),
        (b"text,spam,topic\na,yes,cats\nb,no,dogs\n", "draft"),
        (b"text,spam,source\na,yes,mail\nb,no,chat\n", "2"),
        (b"text,Team,mood\na,tech,1\nb,sales,2\n", "1"),
    ],
)
def test_questions_are_chosen_only_if_the_file_was_made_for_them(site, content, chosen):
    site.questions(QUESTIONS)
    site.questions({"spam": {"kind": "noul"}})
    assert shown(site, stage(site, content))["questions"] == chosen


@one_database
def test_changing_the_questions_keeps_the_roles(site):
    asked = site.questions(QUESTIONS)
    address = stage(site, b"subject,body,desk,mood,urgent,phone\nHi,It broke,tech,x,y,1\nYo,Refund me,sales,x,n,2\n")
    changes = {"questions": "draft", "role0": "state", "role5": "skip", "role4": "meta", "key2": "team"}
    fields = shown(site, address, **changes)
    assert roles_in(fields) == ["state", "state", "label", "meta", "meta", "skip"]
    fields = dict(form_fields(site.page(address, **fields | {"questions": asked})))
    assert roles_in(fields) == ["state", "state", "for:team", "for:mood", "meta", "skip"]
    fields = dict(form_fields(site.page(address, **fields | {"questions": "draft"})))
    assert (roles_in(fields), fields["key2"]) == (["state", "state", "label", "label", "meta", "skip"], "team")


@one_database
def test_a_status_is_not_the_text_and_a_source_is_no_question_in_any_language(site):
    content = "state,Nachricht,Team,Quelle,Weg\nopen,Kein Ton mehr,tech,Messe,E-Mail\n"
    content += "closed,Geld zurück,sales,Laden,Telefon\n"
    assert roles_in(shown(site, stage(site, content.encode()))) == ["meta", "state", "label", "meta", "meta"]
    refusal = site.upload("/projects/desk/datasets", content.encode(), "a.csv", 422)
    assert '"state" looks like a status, and "Nachricht" like the text' in refusal["problems"][0]["message"]


@one_database
def test_a_source_or_a_tier_beside_texts_with_no_labels_is_no_question(site):
    content = b"id,text,source,tier\n1,It broke again,email,gold\n2,Refund me please,chat,free\n3,No sound,chat,free\n"
    assert roles_in(shown(site, stage(site, content))) == ["meta", "state", "meta", "meta"]
    address = stage(site, content.replace(b"tier", b"rank"))
    fields = dict(form_fields(site.page(address, questions=site.questions({"team": QUESTIONS["team"]}))))
    assert roles_in(fields) == ["meta", "state", "meta", "meta"]


@one_database
def test_two_columns_with_one_id_can_be_told_apart_again(site):
    fields = shown(site, address := stage(site, SHEET), ask1="Which desk?", key2="Team")
    assert "Two columns hold the labels" in site.page(address, **fields)
    assert (fields["key1"], fields["key2"], fields["ask1"]) == ("team", "Team", "Which desk?")


@one_database
@pytest.mark.parametrize(("bad", "says"), [(25, "15 more problems"), (250, "At least 90 more problems")])
def test_the_preview_says_how_many_more_problems_there_are(site, bad, says):
    assert says in site.page(stage(site, b"text,team\n" + b"a,legal\n" * bad), questions=site.questions())


@one_database
def test_slips_among_drafted_options_are_pointed_out_until_they_are_dealt_with(site):
    rows = [[f"ticket {n}", ["billing", "tech"][n % 2], ["yes", "no"][n % 3 == 0]] for n in range(60)]
    address = stage(site, as_csv([["text", "team", "urgent"], *rows, ["a", "biling", "maybe"]]))
    assert "is spelled nearly like" in site.page(address)
    page = submit(site, address).text
    assert ("Check before you run" in page, "Ready to run" in page) == (True, False)
    doubts = [one["doubts"] for one in site.get("/datasets/1/summary", question_set_id=1)["questions"]]
    assert doubts == [
        {"biling": 'is spelled nearly like "billing"'},
        {"maybe": "is not yes or no, unlike the others"},
    ]
    described = site.questions(
        {
            "team": {"kind": "choice", "options": {"billing": "a", "tech": "b", "biling": "Meant"}},
            "urgent": {"kind": "choice", "options": {"yes": "a", "no": "b", "maybe": "Meant"}},
        }
    )
    site.call("PUT", "/datasets/1/questions", 200, json={"question_set_id": described})
    assert "Ready to run" in site.page("/datasets/1")
