"""mnemobus from Python, and what the other clients share."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mnemobus.actors.client.async_client import Answer, AsyncClient
    from mnemobus.actors.client.sync_client import Client

__all__ = ["Answer", "AsyncClient", "Client"]


def __getattr__(name: str) -> Any:
    """Imported when asked for, so that a hook pays only for `startup`."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'sync_client' if name == 'Client' else 'async_client'}"), name)
