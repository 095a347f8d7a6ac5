"""The four commands that every actor with a store handles. Send them with `Bus.ask_all`."""

from mnemobus.schemas.base import Command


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


class Snapshot(Command[str], frozen=True, kw_only=True):
    """Copies the whole store, consistently, to `<folder>/<actor>.db`. The reply is that path."""

    folder: str
