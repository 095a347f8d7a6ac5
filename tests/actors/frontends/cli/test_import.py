from datetime import UTC, datetime

import pytest

from mnemobus.actors.frontends.cli.importers.past_messages import parse_time, read_past_messages
from mnemobus.bus import InputError
from tests.support.installation import as_lines

CLEAN = """{"id": 7, "role": "Assistant", "text": "你好 there", "time": "2026-01-25T09:30:00Z"}
{"text": "ok"}
{"text": "ok"}
"""


def read(tmp_path, content):
    (tmp_path / "past.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_past_messages(str(tmp_path / "past.jsonl"))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.strip(),
    ],
    ids=range(5),
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, saved):
    clean = read(tmp_path, CLEAN)

    assert read(tmp_path, saved) == clean
    assert (clean[0].id, clean[0].role, len({message.id for message in clean})) == ("7", "agent", 3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"{nope", "not valid JSON"),
        (b"[1]", "not a JSON object"),
        (b'{"txt": "a"}', 'no "text"'),
        (b'{"text": " "}', "is empty"),
        ('{"text": "中文"}'.encode("gbk"), "not valid UTF-8"),
        (b'{"text": "a", "role": "usr"}', "Did you mean 'user'"),
        (b'{"text": "a", "session": []}', "Use a string"),
        (b'{"text": "a", "time": "soon"}', "cannot be read"),
        (b'{"text": "a", "time": "March"}', "cannot be read"),
        (b'{"text": "a", "time": "01/02/2026"}', "either way round"),
        (b'{"text": "a", "id": "7"}', "line 1 does"),
    ],
)
def test_a_malformed_line_is_named_by_its_number(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"line 4.*{cause}.*Nothing was imported"):
        read(tmp_path, CLEAN.encode() + line)


@pytest.mark.parametrize(
    "text",
    [
        "2026-01-25 13:30",
        "2026/1/25 13:30",
        "25.01.2026 13:30",
        "1:30 pm on 25 January, 2026",
        "2026年1月25日 下午1:30",
    ],
)
def test_a_time_with_no_zone_is_local(text):
    assert parse_time(text, "") == datetime.fromisoformat("2026-01-25T13:30").astimezone()


def test_a_number_is_seconds_or_milliseconds_since_1970():
    assert parse_time(1769347800, "") == parse_time(1769347800000, "") == datetime(2026, 1, 25, 13, 30, tzinfo=UTC)


def test_importing_twice_adds_nothing(cli):
    first, second = (cli.json("memory", "import", "-", stdin=CLEAN) for _ in range(2))

    assert [(counts["added"], counts["skipped"]) for counts in (first, second)] == [(3, 0), (0, 3)]


def stored(cli):
    return sorted(hit["text"] for hit in cli.json("memory", "search", "giraffe")["hits"])


def test_a_record_whose_id_is_taken_is_skipped_with_a_warning(cli):
    cli.json("memory", "import", "-", stdin=CLEAN)
    clash = cli.run("memory", "import", "-", stdin=as_lines([{"id": "7", "text": "something else"}]))

    assert "such as '7'" in clash.stderr and stored(cli) == ["ok", "ok", "你好 there"]


def test_a_file_with_a_bad_line_adds_nothing(cli):
    cli.json("memory", "import", "-", stdin=CLEAN)
    bad = cli.run("memory", "import", "-", stdin=as_lines(["a giraffe"]) + "{nope")

    assert bad.returncode == 2 and stored(cli) == ["ok", "ok", "你好 there"]
