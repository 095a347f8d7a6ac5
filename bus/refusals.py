"""What every transport says when it cannot do as it is asked."""

from collections.abc import Iterable

from mnemobus.bus.errors import InputError, NameTakenError, NotFoundError, UnavailableError, did_you_mean

RESTART_GRACE_SECONDS = 20.0
"""How long after it was last seen an actor still counts as restarting."""


def unserved(topic: str, served: Iterable[str]) -> UnavailableError:
    return UnavailableError(
        f"No actor serves {topic!r}.{did_you_mean(topic, served)} "
        "Start the one that handles it; `mnemobus bus topics` lists who serves what."
    )


def not_running(name: str, topic: str) -> UnavailableError:
    return UnavailableError(f"The actor {name!r} serves {topic!r} but is not running. See `mnemobus status`.")


def name_taken(name: str, pid: int) -> NameTakenError:
    return NameTakenError(
        f"The subscriber name {name!r} is held by process {pid}. Stop that one, or give this actor another `name`."
    )


def no_subscriber(name: str, known: Iterable[str]) -> NotFoundError:
    return NotFoundError(f"No subscriber is named {name!r}.{did_you_mean(name, known)} `mnemobus status` lists them.")


def still_running(name: str, pid: int) -> InputError:
    return InputError(f"{name!r} is running, as process {pid}. Stop it first.")


def dropped(name: str) -> UnavailableError:
    return UnavailableError(f"{name!r} was dropped before it replied.")


def no_event(event_id: str) -> NotFoundError:
    return NotFoundError(f"The journal has no event {event_id!r}: it is past retention, or the journal was replaced.")


def no_dead_letter(event_id: str) -> NotFoundError:
    return NotFoundError(f"No dead letter has the id {event_id!r}. `mnemobus bus dead` lists them.")
