import pytest

from mnemobus.actors.client import Client
from mnemobus.bus import UnavailableError


def test_a_closed_client_says_so(cli):
    with Client(cli.home, user=cli.user) as client:
        client.close()

        with pytest.raises(UnavailableError, match="closed"):
            client.recall("x")
