import json
import zipfile

import pytest

from mnemobus.actors.frontends.cli.importers.sources import read_sources
from mnemobus.bus import InputError
from mnemobus.schemas import Settings
from mnemobus.schemas.settings import CaptureSettings
from tests.support.installation import as_lines

TIME = "2026-03-01T09:00:00Z"
SPOKEN = [("user", "为什么结账很慢？"), ("agent", "The cart is loaded twice.")]
QUESTION, REPLY = (text for _, text in SPOKEN)


def claude(folder):
    def line(role, content, **flags):
        return {
            "type": role,
            "sessionId": "s1",
            "cwd": folder,
            "timestamp": TIME,
            "message": {"content": content},
            **flags,
        }

    return [
        {"type": "some-new-kind", "sessionId": "s1"},
        line("user", "Caveat: local commands follow", isMeta=True),
        line("user", QUESTION),
        line("assistant", [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Let me look."}]),
        line("assistant", [{"type": "tool_use", "name": "Read"}]),
        line("user", [{"type": "tool_result", "content": "the file"}], toolUseResult={}),
        line("user", "Search the cart", isSidechain=True),
        line("assistant", [{"type": "text", "text": REPLY}]),
        line("user", "This session is being continued", isCompactSummary=True),
    ]


def codex(folder):
    def item(role, text):
        payload = {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}
        return {"timestamp": TIME, "type": "response_item", "payload": payload}

    return [
        {"timestamp": TIME, "type": "session_meta", "payload": {"id": "s1", "cwd": folder}},
        item("developer", "Be brief."),
        item("user", "<environment_context>\n<cwd>/srv</cwd>\n</environment_context>"),
        item("user", QUESTION),
        {"timestamp": TIME, "type": "event_msg", "payload": {"type": "user_message", "message": QUESTION}},
        item("assistant", "Let me look."),
        {"type": "response_item", "payload": {"type": "function_call", "name": "shell"}},
        {"type": "response_item", "payload": {"type": "function_call_output", "output": "the file"}},
        item("assistant", REPLY),
    ]


def gemini(folder):
    def message(name, kind, content, **rest):
        return {"id": name, "timestamp": TIME, "type": kind, "content": content, **rest}

    return [
        {"sessionId": "s1", "projectHash": "0a"},
        message("a", "user", [{"text": "<session_context>\nToday\n</session_context>"}]),
        message("b", "user", [{"text": QUESTION}, {"text": "<hook_context>ours</hook_context>"}]),
        message("c", "gemini", "Let me look."),
        message("c", "gemini", "Let me look.", toolCalls=[{"name": "read_file", "result": "the file"}]),
        message("d", "user", [{"functionResponse": {"response": {"output": "the file"}}}]),
        message("e", "gemini", REPLY),
        message("f", "user", "taken back"),
        {"$rewindTo": "f"},
    ]


def write(client, folder, project):
    (folder / "chats").mkdir(parents=True)
    (folder / ".project_root").write_text(str(project))
    (folder / "chats/s1.jsonl").write_text(as_lines(client(str(project))) + '{"type": "user", "sess')
    return folder / "chats/s1.jsonl"


def read(path, **capture):
    sources = read_sources(str(path), "lin", Settings(capture=CaptureSettings(**capture)))
    return [*sources.exported, *sources.transcribed]


@pytest.mark.parametrize("client", [claude, codex, gemini])
def test_only_prompts_and_final_replies_are_read_with_their_project_and_time(tmp_path, repository, client):
    shop = repository()
    messages = read(write(client, tmp_path / "past", shop / "src"))

    assert [(own.role, own.text) for own in messages] == SPOKEN
    assert {(own.session, own.project, own.time.year, own.agent) for own in messages} == {
        ("s1", str(shop), 2026, client.__name__)
    }


def test_an_older_gemini_session_is_one_object(tmp_path):
    header, *messages = gemini("")[:7]
    (tmp_path / "session.json").write_text(json.dumps({**header, "messages": messages}, indent=2))

    assert [(own.role, own.text) for own in read(tmp_path)] == SPOKEN


def test_an_excluded_folder_is_left_out(tmp_path, repository):
    shop = repository()

    assert read(write(claude, tmp_path / "past", shop), exclude=(str(shop),)) == []


def test_one_bad_file_in_a_folder_is_named_and_passed_over(tmp_path):
    write(codex, tmp_path / "past", tmp_path)
    (tmp_path / "past/notes.jsonl").write_text("not JSON\n")
    sources = read_sources(str(tmp_path / "past"), "lin", Settings())

    assert (len(list(sources.transcribed)), ["notes.jsonl" in problem for problem in sources.problems]) == (2, [True])


def test_a_clients_own_list_of_prompts_is_not_taken_with_its_transcripts(tmp_path):
    write(codex, tmp_path / "past", tmp_path)
    (tmp_path / "past/history.jsonl").write_text(as_lines(["<private>quokka</private>"]))

    assert [(own.role, own.text) for own in read(tmp_path / "past")] == SPOKEN


def test_a_zip_is_read_like_a_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "past.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("projects/s1.jsonl", as_lines(claude("/srv/shop")))
        archive.writestr("__MACOSX/projects/._s1.jsonl", b"\0\5")
        archive.writestr("user.json", '{"email": "bo@example.com"}')
        for number in range(2):
            archive.writestr(
                f"conversations-00{number}.json",
                json.dumps([{"messages": [{"role": "user", "content": f"part {number}"}]}]),
            )

    assert [own.text for own in read(tmp_path / "past.zip")] == ["part 0", "part 1", QUESTION, REPLY]


def test_a_zip_that_is_cut_short_says_so(tmp_path):
    (tmp_path / "export.zip").write_bytes(b"PK\x03\x04 and no more")

    with pytest.raises(InputError, match="download it again"):
        read(tmp_path / "export.zip")


def test_importing_adds_only_what_no_hook_and_no_import_has(running, tmp_path, repository):
    shop = repository()
    running.hook("claude", "UserPromptSubmit", shop, "s1", prompt=QUESTION + "\n")
    running.json("memory", "list")
    path = write(claude, tmp_path / "past", shop)

    assert [running.json("memory", "import", path.parent.parent)["added"] for _ in range(2)] == [1, 0]
    assert running.json("memory", "search", "cart")["hits"][0]["text"] == REPLY
