"""What the hooks of one session remember between their runs. It holds ids and no text."""

from datetime import datetime
from pathlib import Path

import msgspec

from mnemobus.bus.files import remove_stale, replacing
from mnemobus.bus.home import Home
from mnemobus.bus.ids import derived_id

_KEPT_SECONDS = 90 * 86_400


class SessionState(msgspec.Struct):
    open_turn: str | None = None
    counts: dict[str, int] = {}
    """How often each message has been said."""
    supplied: list[str] = []
    compacted: datetime | None = None
    compaction_marks: int = 0
    needs_briefing: bool = False

    def note_compaction(self, now: datetime) -> None:
        self.supplied, self.compacted, self.needs_briefing = [], now, True


def state_path(home: Home, user: str, session: str) -> Path:
    return home.run / "sessions" / derived_id(user, session)


def load_state(path: Path) -> SessionState:
    try:
        return msgspec.json.decode(path.read_bytes(), type=SessionState)
    except (FileNotFoundError, msgspec.DecodeError):
        return SessionState()


def save_state(path: Path, state: SessionState) -> None:
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        file.write(msgspec.json.encode(state))


def drop_old_states(folder: Path) -> None:
    remove_stale(folder.glob("*"), _KEPT_SECONDS)
