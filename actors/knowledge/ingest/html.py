"""The readable text of a web page, as Markdown lines that know their line in the source."""

import re
from html.parser import HTMLParser

from mnemobus.actors.lib.text.word_lists import word_set

_UNREAD = word_set("script style template noscript svg nav")
_PARAGRAPHS = word_set(
    "title p div section article header footer main aside blockquote pre ul ol dl table figure form hr"
)
_LINES = word_set("br li tr dt dd figcaption")
_HEADING = re.compile("h[1-6]")


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[tuple[str, int]] = [("", 1)]
        self._unread = self._verbatim = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._unread += tag in _UNREAD
        self._verbatim += tag == "pre"
        self._break_for(tag)
        if _HEADING.fullmatch(tag):
            self._add("#" * int(tag[1]) + " ")
        elif tag in ("td", "th") and self.lines[-1][0].strip():
            self._add(" | ")

    def handle_endtag(self, tag: str) -> None:
        self._unread -= tag in _UNREAD and self._unread > 0
        self._verbatim -= tag == "pre" and self._verbatim > 0
        self._break_for(tag)

    def handle_data(self, data: str) -> None:
        for offset, line in enumerate(data.split("\n")):
            # A line of the source stays a line, so that a citation can point at it.
            if offset and (self._verbatim or self.lines[-1][0].strip("# ")) and not self._unread:
                self.lines.append(("", self.getpos()[0] + offset))
            self._add(line if self._verbatim else re.sub(r"\s+", " ", line), offset)

    def _add(self, text: str, offset: int = 0) -> None:
        held, number = self.lines[-1]
        if not self._unread and (held or self._verbatim or (text := text.lstrip())):
            self.lines[-1] = held + text, number if held.strip("# ") else self.getpos()[0] + offset

    def _break_for(self, tag: str) -> None:
        wanted = 2 if tag in _PARAGRAPHS or _HEADING.fullmatch(tag) else int(tag in _LINES)
        while wanted and any(text for text, _ in self.lines[-wanted:]):
            self.lines.append(("", self.getpos()[0]))


def lines_of_html(source: str) -> list[tuple[str, int]]:
    reader = _Reader()
    reader.feed(source)
    reader.close()
    return [(text.rstrip(), number) for text, number in reader.lines]
