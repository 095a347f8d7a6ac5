import msgspec

from mnemobus.schemas import Settings

ENGINES = {}
"""The sections that the `engine` fixture has set for this test."""


def quick_settings(**sections):
    """The defaults with short retries, and any overrides: quick_settings(bus={"attempts": 1})."""
    bus = {"retry_seconds": 0.01, **ENGINES.get("bus", {}), **sections.get("bus", {})}
    return msgspec.convert({**ENGINES, **sections, "bus": bus}, Settings)
