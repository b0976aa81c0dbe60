"""A jobs file gives the same jobs however it was saved, or one line that names the cause."""

import json
import unicodedata

import pytest

from seeds.errors import SetupError
from seeds.jobs import file as jobs_file
from seeds.settings import load
from tests.support.agents import DEMO

CLEAN = 'id,text,reward\na,"Où, dis-moi, est la gare ?",12\nb,"Il a dit ""oui""",\n'
JOBS = [("a", DEMO, {"text": "Où, dis-moi, est la gare ?"}, 12)]
JOBS += [("b", DEMO, {"text": 'Il a dit "oui"'}, 10)]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "jobs"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        given = {"requester.jobs": str(path), "relay.url": "http://127.0.0.1:1"}
        settings = load(None, {}, {name: ("a test", value) for name, value in given.items()})
        jobs = jobs_file.read_jobs(settings)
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
    ],
)
def test_every_way_of_saving_gives_the_same_jobs(read, saved):
    assert read(saved) == JOBS


def test_a_job_with_no_id_is_named_by_what_it_asks_for(read):
    first, second = read("text\nOui, merci\nNon\n")
    assert first[2] == {"text": "Oui, merci"}
    moved = read('text,reward\nNon,5\n"Oui, merci",7\n')
    assert [job[0] for job in moved] == [second[0], first[0]]
    assert read("text,capability\nNon,write.poem\n")[0][0] != second[0]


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
        ("text,rewards\nx,5\n", "line 1 .* did you mean reward"),
        ("sentence\nx\n", "no header with a column named text"),
        ('{"text":"x"}\n{"text":\n', "line 2 .* JSON object"),
        ('{"input":{"x":NaN}}', "line 1 .* JSON cannot hold"),
        ("text\n" + "é" * 10_001, "line 2 .* over 60,000 bytes"),
        ("text\nOù\n".encode("cp1252"), "save it as CSV UTF-8"),
        ("text\nx\n".encode("utf-16"), "save it as CSV UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_gets_one_line_that_names_the_cause(read, saved, cause):
    with pytest.raises(SetupError, match=cause) as raised:
        read(saved)
    assert "\n" not in str(raised.value)


def test_a_file_past_a_limit_is_refused(read, monkeypatch):
    with pytest.raises(SetupError, match="larger than 32 MiB"):
        read(b"text\n" + b"x\n" * (16 << 20))
    monkeypatch.setattr(jobs_file, "MAX_JOBS", 2)
    assert len(read("text\nx\ny\n")) == 2
    with pytest.raises(SetupError, match="more than 2 jobs"):
        read("text\nx\ny\nz\n")
