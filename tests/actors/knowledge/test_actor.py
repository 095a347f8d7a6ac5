import io
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import docx
import pytest
import typst

from mnemobus.actors import BUILT_IN
from mnemobus.actors.knowledge.ingest.chunker import pieces_of
from mnemobus.bus import ConfigError
from mnemobus.schemas import AddKnowledge, ExportData, Forget, ImportData, SearchKnowledge, Selection
from mnemobus.schemas.knowledge import FindChunks, ListKnowledge, RemoveKnowledge, SyncKnowledge
from tests.support.disk import files_holding
from tests.support.once import once
from tests.support.system import SharedEmbedder, running_system, say

OTHERS = [name for name in BUILT_IN if name not in ("knowledge", "embedder")]


def filled(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return AddKnowledge(paths=(str(folder),))


def word_file():
    document, file = docx.Document(), io.BytesIO()
    document.add_heading("Leave")
    document.add_table(1, 2).rows[0].cells[1].text = "Sabbaticals last eleven weeks."
    document.save(file)
    return file.getvalue()


async def best(bus, text, **options):
    return (await bus.ask(SearchKnowledge(text=text, **options))).hits


@once
async def library(user, project):
    files = {
        "guide.md": "# Guide\n\n"
        + "Filler about nothing much. " * 12
        + "\n\n## Backups\n\nSnapshots are kept for forty days.\n",
        "gbk.txt": "第一行\r\n仓库每周三盘点库存。\r\n".encode("gbk"),
        "wide.txt": "The ferry leaves at dawn.".encode("utf-16"),
        "page.html": (
            "<html><script>var secret_widget;</script>\n<body>\n<h1>Tea</h1>\n<p>Steep oolong for <b>four</b> "
            "minutes.</p>"
        ),
        "src/tax.py": "import os\n\n\ndef compute_vat(price):\n    return price * 0.19\n",
        "manual.pdf": typst.compile(b"Cover page #pagebreak() The valve opens at six bar."),
        "hr.docx": word_file(),
        "logo.png": bytes(range(256)),
        ".env": "KEY=1",
        "torn.pdf": b"%PDF-1.4 torn",
        "build/out.txt": "x",
        ".gitignore": "build/",
    }
    changes = await user.ask(filled(project, files))
    queries = [
        "snapshot retention",
        "哪天盘点",
        "ferry",
        "how long to steep oolong",
        "compute_vat",
        "valve pressure",
        "sabbatical",
    ]
    places = [(await best(user, query))[0].place.removeprefix(f"{project}/") for query in queries]
    return SimpleNamespace(
        places=places, skipped=changes.skipped, of_another=await best(user.acting_as("other"), "ferry")
    )


def test_a_passage_of_any_format_is_cited_by_its_place(library):
    assert library.places == [
        "guide.md:5-7",
        "gbk.txt:1-2",
        "wide.txt:1",
        "page.html:3-4",
        "src/tax.py:4-5",
        "manual.pdf, page 2",
        "hr.docx, Leave",
    ]


def test_what_is_skipped_has_a_reason(library):
    assert {file.path.rpartition("/")[2]: file.reason for file in library.skipped} == {
        "logo.png": "it is a binary file",
        ".env": "it may hold secrets",
        "torn.pdf": "it is a damaged PDF",
        "build": ".gitignore lists it",
    }


def test_another_user_finds_none_of_it(library):
    assert library.of_another == ()


async def test_the_end_of_a_long_chunk_is_found_by_meaning_alone(user, project):
    filler = "".join(f"第{n}号会议室的投影仪已经完成例行检修。" for n in range(45))
    await user.ask(
        filled(
            project,
            {"a.txt": filler, "b.txt": filler + "企鹅生活在寒冷的南极。", "c.txt": "The cold office has a kettle."},
        )
    )
    rows, owners = SharedEmbedder.load(user.settings.embedding).tokenize(pieces_of(filler))

    assert (await best(user, "Where do penguins live?"))[0].source.endswith("b.txt")
    assert len(rows) == len(set(owners))


@once
async def synced(user, project):
    await user.ask(
        filled(project, {"a.md": "The gate code is 1111.", "b.md": "Bees", "c.md": "Cats", "old/d.md": "Dogs"})
    )
    first, again = [await user.ask(SearchKnowledge(text="gate code")) for _ in range(2)]
    await user.ask(RemoveKnowledge(paths=(str(project / "old"),)))
    filled(project, {"a.md": "The gate code is 2222.", "e.md": "Eels"})
    (project / "b.md").unlink()
    (project / "c.md").touch()
    changes = await user.ask(SyncKnowledge())
    return SimpleNamespace(
        first=first,
        again=again,
        changes=changes,
        hits=await best(user, "gate code"),
        files=await user.ask(ListKnowledge()),
    )


def test_a_repeated_search_is_cached(synced):
    assert (synced.first.hits, synced.first.sources[0].cached, synced.again.sources[0].cached) == (
        synced.again.hits,
        False,
        True,
    )


def test_sync_redoes_only_what_changed(synced):
    assert (synced.changes.added, synced.changes.updated, synced.changes.removed, synced.changes.unchanged) == (
        1,
        1,
        1,
        1,
    )


def test_a_cached_search_is_never_stale(synced):
    assert synced.hits[0].text == "The gate code is 2222."


def test_sync_does_not_bring_back_a_removed_folder(synced):
    assert [file.path[-4:] for file in synced.files] == ["a.md", "c.md", "e.md"]


@once
async def quotations(user, project):
    lines = [f"Shelf {number} holds crates of pears, as Dr.\tLee said." for number in range(18)]
    lines[9] = "The boiler is serviced every March."
    scattered = ["We deploy on Mondays.", *lines[:3], "The key is brass.", *lines[3:6], "Owls live here."]
    await user.ask(filled(project, {"a.txt": "\n".join(lines), "b.txt": "\n".join(scattered)}))
    [quoted] = (await say(user, "When is the boiler serviced?")).citations
    told = "The deploy key lives in the vault."
    return SimpleNamespace(
        quoted=quoted,
        lines=lines,
        told=told,
        beside_memory=(await say(user, told, "Where does the deploy key live?")).citations,
    )


def test_a_long_passage_gives_only_the_sentence_that_answers(quotations):
    assert quotations.quoted.text == quotations.lines[9]


def test_a_passage_with_scattered_words_is_not_quoted_beside_memory(quotations):
    assert [cited.text for cited in quotations.beside_memory] == [quotations.told]


async def test_a_forgotten_passage_leaves_no_trace_even_after_a_sync(user, project):
    await user.ask(filled(project, {"a.md": "The vault word is quokkaberry.", "b.md": "Lunch is at noon."}))
    reply = await say(user, "What is the vault word?")
    await user.ask_all(Forget(ids=await user.ask(FindChunks(selection=Selection(matching="QUOKKABERRY")))))
    (project / "a.md").touch()
    await user.ask(SyncKnowledge())

    assert reply.citations[0].source == f"{project}/a.md:1"
    assert files_holding(user.home.path, "quokkaberry") == []


async def test_an_export_gives_the_same_hits_in_another_home_without_the_files(home, project, tmp_path):
    async with running_system(home, OTHERS) as bus:
        await bus.ask(filled(project, {"a.md": "Tides follow the moon.", "b.md": "Bread needs yeast."}))
        before = await best(bus, "why are there tides")
        await bus.ask_all(ExportData(folder=str(tmp_path / "out")))
    (project / "a.md").unlink()
    async with running_system(home.with_name("second"), OTHERS) as bus:
        await bus.ask_all(ImportData(folder=str(tmp_path / "out")))

        assert await best(bus, "why are there tides") == before


@pytest.fixture
def service():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            if self.path.startswith("/slow"):
                server.released.wait()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"parcel": "in Leipzig"}')

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.released, server.handle_error = [], threading.Event(), lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@once
async def live(home, project, service):
    with closing(sqlite3.connect(project / "shop.db")) as database:
        database.executescript("CREATE TABLE orders (id, note); INSERT INTO orders VALUES (7, 'seven'), (8, 'eight')")
    url, path = f"http://127.0.0.1:{service.server_port}", str(project / "shop.db")
    sources = {
        "orders": {
            "kind": "database",
            "path": path,
            "priority": 90,
            "queries": [{"sql": "SELECT * FROM orders WHERE id = :number OR note = :query"}],
        },
        "writer": {"kind": "database", "path": path, "queries": [{"sql": "DELETE FROM orders"}]},
        "tracker": {"kind": "api", "url": url + "/track/{number}?q={query}"},
        "slow": {"kind": "api", "url": url + "/slow", "timeout_seconds": 0.2},
        "how-to": {"kind": "api", "url": url + "/how", "query_types": ["procedural"]},
        "mail": {"kind": "api", "url": url + "/mail/{email}"},
    }
    async with running_system(home, OTHERS, knowledge={"sources": sources}) as bus:
        found = await bus.ask(SearchKnowledge(text="order 7' OR ''='&admin=yes#", for_prompt=True))
    problems = {source.name: source.problem for source in found.sources if source.problem}
    return SimpleNamespace(hits=found.hits, paths=sorted(service.paths), problems=problems)


def test_a_database_takes_the_requests_text_as_data(live):
    assert [hit.text for hit in live.hits] == ["id: 7; note: seven", '{"parcel": "in Leipzig"}']


def test_an_api_takes_the_requests_text_as_data(live):
    assert live.paths == ["/slow", "/track/7?q=order%207%27%20OR%20%27%27%3D%27%26admin%3Dyes%23"]


def test_only_the_sources_that_failed_are_reported(live):
    assert live.problems.keys() == {"slow", "writer"}


def test_a_slow_source_is_left_out(live):
    assert "deadline" in live.problems["slow"]


def test_a_source_may_not_write_to_its_database(live):
    assert "not authorized" in live.problems["writer"]


async def test_a_source_that_could_never_work_is_refused_at_the_start(home):
    with pytest.raises(ConfigError, match=r"knowledge.sources.x uses 'numbr'.*Did you mean 'number'"):
        async with running_system(
            home, OTHERS, knowledge={"sources": {"x": {"kind": "api", "url": "http://127.0.0.1/{numbr}"}}}
        ):
            pass


@pytest.mark.parametrize(("seconds", "is_left_out"), [(60, False), (0.0001, True)])
async def test_the_reranker_is_reported_as_left_out_only_past_its_deadline(home, project, seconds, is_left_out):
    async with running_system(home, OTHERS, knowledge={"rerank": True, "rerank_seconds": seconds}) as bus:
        await bus.ask(filled(project, {"a.md": "Berlin has 3.7 million people.", "b.md": "Berlin has many museums."}))
        found = await bus.ask(SearchKnowledge(text="How many people live in Berlin?"))

    assert (found.hits[0].source[-4:], found.sources[-1].name, bool(found.sources[-1].problem)) == (
        "a.md",
        "reranker",
        is_left_out,
    )
