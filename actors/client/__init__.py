"""mnemobus from Python, and what the other clients share."""

from mnemobus.actors.client.asynchronous import Answer, AsyncClient
from mnemobus.actors.client.blocking import Client

__all__ = ["Answer", "AsyncClient", "Client"]
