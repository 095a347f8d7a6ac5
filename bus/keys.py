"""CURVE keys. Over TCP both sides have one, and the broker lets in only those it has been given."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import zmq

from mnemobus.bus.errors import ConfigError, InputError
from mnemobus.bus.home import Home
from mnemobus.schemas.settings import BusSettings

_BROKER = "broker"


def make_keys(home: Home, peer: str) -> tuple[Path, Path]:
    """Make and allow a peer's keys, and the broker's if it has none.

    Returns the two files that the peer needs: its secret key and the broker's public key.
    """
    from zmq.auth.certs import create_certificates

    if not re.fullmatch(r"\w[\w.-]*", peer) or peer == _BROKER:
        raise InputError(f"{peer!r} cannot name a peer. Use letters, digits and dashes, such as 'laptop'.")
    allowed = home.keys / "allowed"
    home.keys.mkdir(mode=0o700, parents=True, exist_ok=True)
    allowed.mkdir(mode=0o700, exist_ok=True)
    if (allowed / f"{peer}.key").exists():
        raise InputError(f"{peer!r} already has a key. To replace it, delete {allowed / peer}.key first.")
    for name in (_BROKER, peer):
        if name == peer or not (home.keys / f"{name}.key_secret").exists():
            _, secret = create_certificates(home.keys, name)
            Path(secret).chmod(0o600)
    (home.keys / f"{peer}.key").replace(allowed / f"{peer}.key")
    return home.keys / f"{peer}.key_secret", home.keys / f"{_BROKER}.key"


def present_keys(socket: "zmq.Socket[bytes]", settings: BusSettings) -> None:
    """Set up a client's socket for a broker on TCP."""
    if not (settings.server_key and settings.client_key):
        raise ConfigError(
            f"bus.url is {settings.url}, and TCP needs keys. Run `mnemobus bus keygen NAME` where the hub "
            "runs, copy the two files here, and name them in bus.server_key and bus.client_key."
        )
    socket.curve_serverkey = _read(Path(settings.server_key))[0]
    socket.curve_publickey, socket.curve_secretkey = _read_pair(Path(settings.client_key))


def require_keys(
    home: Home, context: "zmq.Context[zmq.Socket[bytes]]", sockets: "Iterable[zmq.Socket[bytes]]", resources: ExitStack
) -> None:
    """Make the sockets' later binds refuse every peer whose key is not in `keys/allowed`."""
    from zmq.auth.thread import ThreadAuthenticator

    secret_file = home.keys / f"{_BROKER}.key_secret"
    if not secret_file.exists():
        raise ConfigError("bus.listen is set, and TCP needs keys. Run `mnemobus bus keygen NAME` first.")
    public, secret = _read_pair(secret_file)
    # With no authenticator, CURVE encrypts but accepts any key.
    authenticator = ThreadAuthenticator(context)
    authenticator.start()
    resources.callback(authenticator.stop)
    authenticator.configure_curve_callback(credentials_provider=_AllowedKeys(home.keys / "allowed"))
    for socket in sockets:
        socket.curve_server, socket.curve_publickey, socket.curve_secretkey = True, public, secret


class _AllowedKeys:
    """Reads the folder at each connection, so adding or removing a key needs no restart."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def callback(self, domain: str, key: bytes) -> bool:
        for path in self._folder.glob("*.key"):
            try:
                if _read(path)[0] == key:
                    return True
            except ConfigError:
                continue
        return False


def _read(path: Path) -> tuple[bytes, bytes | None]:
    from zmq.auth.certs import load_certificate

    try:
        public, secret = load_certificate(path)
        if len(public) != 40 or (secret is not None and len(secret) != 40):
            raise ValueError("a key has 40 characters")
    except (OSError, ValueError, IndexError) as error:
        raise ConfigError(f"{path} is not a key file ({error}). `mnemobus bus keygen` makes them.") from error
    return public, secret


def _read_pair(path: Path) -> tuple[bytes, bytes]:
    public, secret = _read(path)
    if secret is None:
        raise ConfigError(f"{path} holds only a public key. Name the file that ends in .key_secret.")
    return public, secret
