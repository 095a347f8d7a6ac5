"""Draws the chat. Only a model's reply is read as Markdown, and nothing as terminal markup."""

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import Segment
from rich.spinner import Spinner
from rich.text import Text

from mnemobus.actors.lib.text.display import inert

# With HTML on, a reply that mentions <div> would silently lose it.
_parse = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).parse


class _Reply:
    """Markdown whose links are shown rather than made clickable. While it grows, only its end is drawn."""

    def __init__(self, text: str, *, is_growing: bool = False) -> None:
        self._text = text
        self._is_growing = is_growing

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        markdown = Markdown("", hyperlinks=False)
        markdown.parsed = _parse(inert(self._text))
        lines = console.render_lines(markdown, options.update(height=None), pad=False)
        # Lines that have scrolled off the screen can no longer be redrawn.
        for line in lines[-max(console.height - 2, 1) :] if self._is_growing else lines:
            # Markdown decodes entities and escapes, so what it drew is checked again.
            *body, last = [Segment(inert(segment.text), segment.style) for segment in line] or [Segment("")]
            # Padded to the full width, a line would wrap when the terminal echoes ^C, and be drawn twice.
            yield from (*body, Segment(last.text.rstrip(" ") if not last.style else last.text, last.style))
            yield Segment.line()


class Screen:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._live: Live | None = None
        self._draft = ""

    def say(self, text: str, style: str = "") -> None:
        self._console.print(Text(inert(text), style), soft_wrap=True)

    def markdown(self, text: str) -> None:
        self._console.print(_Reply(text))

    def begin_waiting(self) -> None:
        if self._console.is_terminal:
            waiting = Spinner("dots", Text("Ctrl-C cancels", "dim"))
            self._live = Live(waiting, console=self._console, transient=True, refresh_per_second=12)
            self._live.start()

    def stream(self, text: str, restart: bool) -> None:
        self._draft = text if restart else self._draft + text
        if self._live is not None:
            self._live.update(_Reply(self._draft, is_growing=True))

    def progress(self, text: str) -> None:
        self._draft = ""
        if self._live is not None:
            self._live.update(Spinner("dots", Text(inert(text), "dim")))

    def end_waiting(self) -> str:
        """Clear what was drawn while waiting, and return the text that had been streamed."""
        if self._live is not None:
            self._live.update(Text())
            self._live.stop()
        draft, self._draft, self._live = self._draft, "", None
        return draft
