import msgspec

from mnemobus.schemas import Settings


def quick_settings(**sections):
    """The defaults with short retries, and any overrides: quick_settings(bus={"attempts": 1})."""
    return msgspec.convert({**sections, "bus": {"retry_seconds": 0.01, **sections.get("bus", {})}}, Settings)
