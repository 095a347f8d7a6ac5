"""mnemobus from Python, and what the other clients share."""

from mnemobus.actors.client.async_client import Answer, AsyncClient
from mnemobus.actors.client.sync_client import Client

__all__ = ["Answer", "AsyncClient", "Client"]
