"""A jobs file gives the same jobs however it was saved, or one line that names the cause."""

import io
import json
import unicodedata
import zipfile
from datetime import datetime

import openpyxl
import pytest

from seeds.errors import SetupError
from seeds.jobs import file as jobs_file
from seeds.jobs.assignment import JobReason
from seeds.settings.loading import load
from tests.support.agents import DEMO
from tests.support.tools import ROOT

CLEAN = 'id,text,reward\na,"Où, dis-moi, est la gare ?",12\nb,"Il a dit ""oui""",\n'
JOBS = [("a", DEMO, {"text": "Où, dis-moi, est la gare ?"}, 12)]
JOBS += [("b", DEMO, {"text": 'Il a dit "oui"'}, 10)]


def workbook(*rows, formats=(), merges=(), edit=lambda xml: xml):
    """The bytes of a workbook. `edit` changes its sheet's XML, to imitate another program."""
    book, saved, edited = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cell, number_format in formats:
        book.active[cell].number_format = number_format
    for cells in merges:
        book.active.merge_cells(cells)
    book.create_sheet("Notes").append(["text"])
    book.create_sheet("Lists", 0).sheet_state = "hidden"
    book.active = 1
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(edited, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)) if "sheet2" in name else old.read(name))
    return edited.getvalue()


ROWS = [["id", "text", "reward"], ["a", JOBS[0][2]["text"], 12], ["b", JOBS[1][2]["text"]]]


@pytest.fixture
def read(tmp_path):
    def read(content, offered=None):
        """`offered` gives the jobs that the log knows, each with its capability."""
        path = tmp_path / "jobs"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        given = {"requester.jobs": str(path), "relay.url": "http://127.0.0.1:1"}
        settings = load(None, {}, {name: ("a test", value) for name, value in given.items()})
        jobs = jobs_file.read_jobs(settings)
        if offered:
            list((file := jobs_file.JobsFile(settings)).read())
            jobs = [row.job for row in file.rows(offered)]
        return [(job.id, job.capability, json.loads(job.input_json), job.reward) for job in jobs]

    return read


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        unicodedata.normalize("NFD", CLEAN).replace(" ?", "\xa0?"),
        f"Jobs for May,,\n,,\n{CLEAN},,\n\n",
        'sep=;\n ID ;Text;Reward\na;Où, dis-moi, est la gare ?;12,00\nb;"Il a dit ""oui""";\n',
        'notes\treward\ttext\tid\nx\t12.0\tOù, dis-moi, est la gare ? \ta\n\t\tIl a dit "oui"\tb',
        '{"id":"a","text":"Où, dis-moi, est la gare ?","reward":12}\n\n'
        '{"id":"b","input":{"text":"Il a dit \\"oui\\""},"reward":null}',
        f"[Draft] Jobs for May\n{CLEAN}",
        '"Notes\n(private)",' + CLEAN.replace("\na", "\n,a").replace("\nb", "\n,b"),
        CLEAN.replace("reward", 'reward,"Notes\n(private)",rewards'),
        CLEAN.replace("reward", "reward,notes").replace("12", "12," + "x" * 140_000),
        workbook(*ROWS),
        workbook(["Jobs for May"], [], *([None, *row] for row in ROWS), [], [None, " "]),
        workbook(*ROWS, edit=lambda xml: xml.replace(b'ref="A1:C3"', b'ref="A1:A1"')),
        workbook(*ROWS, edit=lambda xml: xml.replace(b"<v>12</v>", b"<f>3*4</f><v>12.0</v>")),
        workbook([*ROWS[0], "own"], [*ROWS[1], "=1+1", "beyond the header"], ROWS[2]),
    ],
    ids=lambda value: "a workbook" if isinstance(value, bytes) else value[:30],
)
def test_every_way_of_saving_gives_the_same_jobs(read, saved):
    assert read(saved) == JOBS


def test_a_job_with_no_id_is_named_by_what_it_asks_for(read):
    first, second = read("text\nOui, merci\nNon\n")
    assert first[2] == {"text": "Oui, merci"}
    moved = read('text,reward\nNon,5\n"Oui, merci",7\n')
    assert [job[0] for job in moved] == [second[0], first[0]]
    assert read("text,capability\nNon,write.poem\n")[0][0] != second[0]


def test_a_column_named_for_the_input_reaches_the_agent_and_no_other_does(read):
    rows = [["text", "Input.toLang", "input.max", "secret"], ["Oui", "de", 20, "x"], ["Oui"]]
    as_csv = read("text,Input.toLang,input.max,secret\nOui,de,20,x\nOui,,,\n")
    first, second = (job[2] for job in as_csv)
    assert (first, second) == ({"text": "Oui", "toLang": "de", "max": "20"}, {"text": "Oui"})
    assert read(workbook(*rows)) == as_csv
    assert read("TEXT,INPUT.TONE,Input.Max,input.SKU\nOui,a,b,c") == read(
        "text,input.tone,input.max,input.SKU\nOui,a,b,c"
    )
    assert read('{"text":"Oui","input.max":20,"secret":1}')[0][2] == {"text": "Oui", "max": 20}


def test_a_workbook_gives_what_its_cells_show(read):
    rows = [["id", "text"], [1, "one_x000D_\ntwo"], [2.0, 1.5], [3, datetime(2026, 1, 2)]]
    jobs = read(workbook(*rows, formats=[("A2", "000")]))
    shown = [("001", "one\ntwo"), ("2", "1.5"), ("3", "2026-01-02")]
    assert [(job[0], job[2]["text"]) for job in jobs] == shown


@pytest.mark.parametrize("shown", ["General", "@", "#,##0.00", "0_ ;[Red]\\-0\\ ", "[Blue]0"])
def test_a_format_or_a_merge_that_hides_nothing_from_the_agent_is_read(read, shown):
    rows = [["Title"], ["text", "input.n", "reward", "aisle"], ["a", 3, 12, "x"], ["b", 4]]
    formats, merges = [("B3", shown), ("C3", "0 €")], ["A1:D1", "D3:D4"]
    jobs = read(workbook(*rows, formats=formats, merges=merges))
    assert [job[2:] for job in jobs] == [
        ({"text": "a", "n": "3"}, 12),
        ({"text": "b", "n": "4"}, 10),
    ]
    assert read("id,text,input.price\na,x,12.50\n")[0][2]["price"] == "12.50"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("001", "1"),
        ("1", "001"),
        ("1.50", "1.5"),
        ("1.5", "1,5"),
        ("7", "7.0"),
        ("+3361", "3361"),
        ("12e3", "12000"),
        ("1234567890123456789", "1234567890123450000"),
        ("1234567890123456789", "1234567890123460000"),
    ],
)
def test_an_id_that_a_spreadsheet_has_rewritten_is_refused(read, old, new):
    with pytest.raises(SetupError, match=r"line 3 .* rewritten as a number") as raised:
        read(f"id;text\nother;x\n{new};y\n", {old: DEMO})
    assert f"{new!r} is the earlier job {old!r}" in str(raised.value)
    assert len(read(f"id;text\n{old};x\n{new};y\n", {old: DEMO})) == 2
    assert len(read(f"id;text\n{new};y\n", {old: DEMO, new: DEMO})) == 1


@pytest.mark.parametrize(
    ("old", "new"), [("001", "4"), ("001", "001b"), ("1234567890123456788", "1234567890123456789")]
)
def test_a_really_new_id_is_a_new_job(read, old, new):
    assert read(f"id,text\n{new},x\n", {old: DEMO})[0][0] == new


def test_a_row_that_names_no_capability_keeps_the_one_under_which_it_was_offered(read):
    (poem,) = read("text,capability\nOui,write.poem\n")
    offered = {poem[0]: "write.poem", "a": "write.poem"}
    kept, new = read("text\nOui\nNon\n", offered)
    assert (kept, new[1]) == (poem, DEMO)
    assert read("id,text\na,Oui\n", offered)[0][1] == "write.poem"
    both = read("text,capability\nOui,\nOui,write.poem\n", offered)
    assert [job[1] for job in both] == [DEMO, "write.poem"]


def test_a_header_alone_means_no_jobs(read):
    assert read("id,text\n") == []


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ('id,text\na,"two\nlines"\na,y\n', "line 4 .* repeats the id 'a' of line 2"),
        ("text\nx\nx\n", "line 3 .* repeats the job of line 2"),
        ("id,text\na,\n", "line 2 .* no text"),
        ("id,text\na,Oui, merci\n", "line 2 .* more cells than the header"),
        ('id,text\na,"Oui\nb,Non\n', "line 2 .* not valid CSV"),
        ('text,reward\nx,"1,000"\n', "line 2 .* whole number"),
        ("text,reward\nx,0\n", "line 2 .* at least 1"),
        ("id,text,capability,reward\nhello,Bonjour, mon ami,,\n", "line 2 .* more cells"),
        ("id,text,notes\na,Bonjour, mon ami,\n", "line 2 .* more cells"),
        ('"two\nlines",text\na,\n', "line 3 .* no text"),
        ("text,Text\nx,y\n", "line 1 .* column text twice"),
        ("text,input.text\nx,y\n", "line 2 .* input.text twice"),
        ("id,text\n1.23E+15,x\n1.23E+15,y\n", "line 2 .* spreadsheet has rounded its id"),
        ('id,text\n"1,23457E+15",x\n', "line 2 .* spreadsheet has rounded its id"),
        ("id,text\na,#REF!\n", "line 2 .* text is a formula with no result"),
        (workbook(["id", "text"], [1.2345678901234567e18, "x"]), "line 2 .* rounded its id"),
        (workbook(["id", "text"], [datetime(2026, 1, 2), "x"]), "line 2 .* made a date of its id"),
        (workbook([], ["text", "reward"], ["x", "=2*5"]), "line 3 .* formula with no result"),
        (workbook(*ROWS, merges=["C2:C3"]), "line 3 .* reward is in a merged cell"),
        *(
            (workbook([column, "text"], [0.15, "x"], formats=[("A2", shown)]), "format shows more")
            for column in ("id", "input.price")
            for shown in ("0%", '"SKU-"000', "#,##0.00\\ [$€-40C]", "0.00 €")
        ),
        ("text,input.price\nx,12.50\n", "line 2 .* needs an id"),
        ("text,input.sku\nx,007\n", "line 2 .* needs an id"),
        (workbook(["text", "reward"], ["x", 2.5]), "line 2 .* whole number"),
        (workbook(["sentence"], ["x"]), "no header with a column named text"),
        (workbook(*ROWS)[:-200], "is damaged"),
        (workbook(*ROWS, edit=lambda xml: xml[:-90]), "is damaged"),
        ("sentence\nx\n", "no header with a column named text"),
        ('{"text":"x"}\n{"text":\n', "line 2 .* JSON object"),
        ('{"input":{"x":NaN}}', "line 1 .* JSON cannot hold"),
        ("text\n" + "é" * 10_001, "line 2 .* over 60,000 bytes"),
        ("text\nOù\n".encode("cp1252"), "save it as CSV UTF-8"),
        ("text\nx\n".encode("utf-16"), "save it as CSV UTF-8"),
    ],
    ids=lambda value: "a file" if isinstance(value, bytes) else value[:30],
)
def test_a_bad_file_gets_one_line_that_names_the_cause(read, saved, cause):
    with pytest.raises(SetupError, match=cause) as raised:
        read(saved)
    assert "\n" not in str(raised.value)


def test_a_file_past_a_limit_is_refused(read, monkeypatch):
    with pytest.raises(SetupError, match="larger than 32 MiB"):
        read(b"text\n" + b"x\n" * (16 << 20))
    bomb = workbook(*ROWS, edit=lambda xml: xml + b" " * (32 << 20))
    assert len(bomb) < 50_000
    with pytest.raises(SetupError, match="unpacks to more than 32 MiB"):
        read(bomb)
    monkeypatch.setattr(jobs_file, "MAX_JOBS", 2)
    assert len(read("text\nx\ny\n")) == 2
    with pytest.raises(SetupError, match="more than 2 jobs"):
        read("text\nx\ny\nz\n")


def test_the_manual_gives_the_limits_and_every_reason_for_waiting():
    page = (ROOT / "docs" / "jobs.md").read_text()
    assert f"{jobs_file.MAX_JOBS:,} jobs and {jobs_file.MAX_FILE_BYTES >> 20} MiB" in page
    assert [reason for reason in JobReason if f"`{reason}`" not in page] == []
