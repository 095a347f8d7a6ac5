"""The pieces that commands are declared with. Like the parser, it imports nothing slow."""

import argparse
from collections.abc import Callable


def within(lowest: int, highest: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.isdecimal() or not lowest <= int(text) <= highest:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {lowest} to {highest:,}")
        return int(text)

    return count


def a_name(text: str) -> str:
    if not text.strip() or len(text) > 256 or not text.isprintable():
        raise argparse.ArgumentTypeError(f"{text!r:.60} is not 1 to 256 printable characters")
    return text


class Commands:
    """The subcommands of one parser."""

    def __init__(self, parent: argparse.ArgumentParser, common: argparse.ArgumentParser, required: bool) -> None:
        self._choices = parent.add_subparsers(title="commands", metavar="COMMAND", required=required)
        self._common = common
        self.first_example: str | None = None

    def add(self, name: str, target: str, summary: str, example: str = "", text: str = "") -> argparse.ArgumentParser:
        """With `text`, which says what it is, the command takes TEXT or --batch."""
        parser = self._choices.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            parents=[self._common],
            allow_abbrev=False,
        )
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
        parser.epilog = f"example:\n  {parser.prog} {example}".rstrip() if target else None
        self.first_example = self.first_example or parser.epilog
        parser.set_defaults(command=target, parser=parser)
        if text:
            parser.add_argument("text", nargs="*", metavar="TEXT", help=f"{text}; - reads standard input")
            parser.add_argument("--batch", metavar="FILE", help='JSON Lines of {"text": ...}; - is standard input')
        return parser
