"""migrations.json has the statements that the release ran on each engine. Spacing does not count."""

import json
from pathlib import Path
from pkgutil import resolve_name

import pytest

from mnemobus.actors import BUILT_IN
from mnemobus.actors.lib.store.database.migrations import PerEngine
from mnemobus.bus.broker import journal

RELEASED = json.loads(Path(__file__).with_name("migrations.json").read_text())


def statements_for(engine, migration):
    for statement in migration:
        yield from statement.postgres if engine == "postgres" and isinstance(statement, PerEngine) else [statement]


def tokens(statement):
    return statement.replace("(", " ( ").split()


@pytest.mark.parametrize(("store", "engine"), [(store, engine) for store in RELEASED for engine in RELEASED[store]])
def test_a_released_migration_is_unchanged(store, engine):
    migrations = journal.MIGRATIONS if store == "journal" else resolve_name(BUILT_IN[store]).migrations
    released = RELEASED[store][engine]

    assert [list(map(tokens, statements_for(engine, migration))) for migration in migrations[: len(released)]] == [
        list(map(tokens, migration)) for migration in released
    ]
