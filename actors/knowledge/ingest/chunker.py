"""Cuts text into chunks along its structure, and each chunk into pieces that the embedder reads whole."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from semantic_text_splitter import MarkdownSplitter, TextSplitter

from mnemobus.actors.knowledge.ingest.code_sections import definitions_in
from mnemobus.actors.knowledge.ingest.file_reader import Page
from mnemobus.actors.knowledge.sql import Chunk
from mnemobus.actors.lib.text.terms import CJK
from mnemobus.bus.ids import derived_id
from mnemobus.schemas.settings import Chunking, TextKind

_HEADING = re.compile(r"^(?:(`{3,}|~{3,})[^\n]*\n.*?^\1|(#{1,6}) +([^\n]+))", re.MULTILINE | re.DOTALL)
_WIDE = re.compile(f"[{CJK}]")
_PIECE_CHARACTERS = 400
_WIDE_WEIGHT = 3
"""A Chinese character takes about as many tokens as three Latin ones."""
_WHOLE_CHARACTERS = 6000
_LEAST_SECTION = 30


@cache
def _splitter(is_markdown: bool, size: int, overlap: int) -> MarkdownSplitter | TextSplitter:
    return (MarkdownSplitter if is_markdown else TextSplitter)(size, min(overlap, size - 1))


def chunks_of(path: str, parts: Sequence[Page], sizes: Mapping[TextKind, Chunking] | None) -> Iterator[Chunk]:
    """With no `sizes`, each section stays whole, as an entry of an FAQ should."""
    for part in parts:
        size, overlap = (sizes[part.kind].size, sizes[part.kind].overlap) if sizes else (_WHOLE_CHARACTERS, 0)
        line_starts = [0, *(match.end() for match in re.finditer("\n", part.text))]
        is_code = part.kind == "code"
        sections = _code_sections(path, part.text) if is_code else _sections(part, _LEAST_SECTION if sizes else 0)
        for offset, end, heading in sections:
            for at, text in _splitter(part.is_markdown, size, overlap).chunk_indices(part.text[offset:end]):
                start = offset + at
                first, last = (bisect_right(line_starts, index) - 1 for index in (start, start + len(text) - 1))
                lines = (part.lines[first], part.lines[last]) if part.lines else None
                yield Chunk(derived_id(path, heading, text), text, start, heading, lines, part.page)


def _code_sections(path: str, text: str) -> Iterator[tuple[int, int, str]]:
    """Yield each definition under its name, and the code between them under none. A class ends at its first method."""
    done, definitions = 0, definitions_in(path, text)
    for definition, next_start in zip(
        definitions, [*(later.start for later in definitions[1:]), len(text)], strict=False
    ):
        start = max(done, definition.start)
        yield done, start, ""
        done = max(start, min(definition.end, next_start))
        yield start, done, definition.name
    yield done, len(text), ""


def _sections(part: Page, least: int) -> Iterator[tuple[int, int, str]]:
    """Yield each section's span and the headings above it. One that is very short runs on into the next."""
    trail: dict[int, str] = {}
    start, heading, has_body, after = 0, "", False, 0
    for match in _HEADING.finditer(part.text) if part.is_markdown else ():
        if match[2]:
            has_body = has_body or bool(part.text[after : match.start()].strip())
            if has_body and match.start() - start >= least:
                yield start, match.start(), heading
                start, has_body = match.start(), False
            trail = {level: title for level, title in trail.items() if level < len(match[2])}
            trail[len(match[2])] = match[3].strip(" #")[:80]
            heading, after = heading if has_body else " › ".join(trail.values()), match.end()
    yield start, len(part.text), heading


def pieces_of(text: str) -> list[str]:
    """One vector for a long text is an average, in which a single sentence is lost."""
    flat = " ".join(text.split())
    weight = 1 + (_WIDE_WEIGHT - 1) * len(_WIDE.findall(flat)) / max(len(flat), 1)
    count = int(len(flat) * weight / _PIECE_CHARACTERS) + 1
    size = min(int(_PIECE_CHARACTERS / weight), int(1.25 * len(flat) / count) + 1)
    return _splitter(False, size // 10 * 10 + 10, 0).chunks(flat)
