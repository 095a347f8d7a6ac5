"""Opens a store on the engine that the settings name."""

from contextlib import AbstractAsyncContextManager

from mnemobus.actors.lib.store.database.base import Database
from mnemobus.bus.errors import ConfigError, missing_extra
from mnemobus.bus.home import Home
from mnemobus.bus.sqlite import Migrations
from mnemobus.schemas.settings import Settings


def open_store(
    name: str, migrations: Migrations, home: Home, settings: Settings, *, vectors: bool = False
) -> AbstractAsyncContextManager[Database]:
    if not settings.storage.url:
        from mnemobus.actors.lib.store.database.sqlite import open_sqlite

        home.prepare()
        return open_sqlite(home.database(name), migrations, sync=settings.bus.sync, vectors=vectors)
    try:
        from mnemobus.actors.lib.store.database.postgres import connect_postgres
    except ImportError as error:
        raise ConfigError(f"storage.url names a PostgreSQL server. {missing_extra('cluster', error)}") from error
    return connect_postgres(settings.storage, name, migrations, vectors=vectors)
