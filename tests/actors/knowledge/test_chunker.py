from types import SimpleNamespace

import pytest

from mnemobus.actors.knowledge.ingest.chunker import chunks_of, pieces_of
from mnemobus.actors.knowledge.ingest.file_reader import read_pages
from mnemobus.schemas import Settings

SIZES = {kind: getattr(Settings().knowledge, kind) for kind in ("code", "documentation", "conversation", "other")}


@pytest.fixture(
    scope="module",
    params=[("a.py", "code"), ("a.md", "documentation"), ("chat.txt", "conversation"), ("a.csv", "other")],
    ids=lambda pair: pair[1],
)
def cut(request):
    name, kind = request.param
    lines = [
        f"{'Ada' if n % 2 else 'Bo'}: this is line {n}." if kind == "conversation" else f"This is line {n}."
        for n in range(400)
    ]
    chunks = list(chunks_of(name, read_pages(name, "\n".join(lines).encode()), SIZES))
    return SimpleNamespace(lines=lines, chunks=chunks, limits=SIZES[kind])


def test_chunks_keep_to_their_size(cut):
    assert 0.9 * cut.limits.size < max(len(chunk.text) for chunk in cut.chunks) <= cut.limits.size


def test_chunks_overlap_within_their_limit(cut):
    assert 0 < cut.chunks[0].start + len(cut.chunks[0].text) - cut.chunks[1].start <= cut.limits.overlap


def test_a_chunk_knows_its_lines(cut):
    assert all(chunk.text == "\n".join(cut.lines[chunk.lines[0] - 1 : chunk.lines[1]]) for chunk in cut.chunks)


def test_chunks_lose_no_line(cut):
    assert {line for chunk in cut.chunks for line in chunk.text.split("\n")} == set(cut.lines)


def headings(text):
    return [chunk.heading for chunk in chunks_of("a.md", read_pages("a.md", text.encode()), None)]


def test_a_chunk_carries_the_headings_above_it():
    assert headings("# 手册\n\n## 退款\n\n十四天。\n\n## Returns\n\nFree.\n") == ["手册 › 退款", "手册 › Returns"]


def test_a_comment_in_code_is_no_heading():
    assert headings("# Setup\n\nRun:\n\n```\n# install\nmake\n```\n") == ["Setup"]


def test_chinese_is_cut_into_shorter_pieces_than_english():
    assert len(pieces_of("企鹅生活在寒冷南极。" * 30)) > len(pieces_of("Owls fly. " * 30)) == 1
