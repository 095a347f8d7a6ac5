"""The four commands that every actor with a store handles. Send them with `Bus.ask_all`."""

from msgspec import Struct

from mnemobus.schemas.base import Command


class Selection(Struct, frozen=True, kw_only=True):
    """What a person wants forgotten. `ids`, and whatever meets both `session` and `matching`."""

    ids: tuple[str, ...] = ()
    session: str | None = None
    matching: str | None = None
    """Text to look for, whatever its case."""
    everything: bool = False


class Forget(Command[int], frozen=True, kw_only=True):
    """Erases these records of the envelope's user, and all text derived from them.

    The reply counts the rows that were erased or blanked.
    """

    ids: tuple[str, ...]


class ExportData(Command[int], frozen=True, kw_only=True):
    """Writes the user's rows to `<folder>/<actor>.jsonl`. The reply counts them."""

    folder: str


class ImportData(Command[int], frozen=True, kw_only=True):
    """Reads what `export_data` wrote, for the envelope's user. The reply counts the new rows."""

    folder: str
    only_check: bool = False


class Snapshot(Command[str], frozen=True, kw_only=True):
    """Copies the whole store, consistently, to `<folder>/<actor>.db`. The reply is that path."""

    folder: str
