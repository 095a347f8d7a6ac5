"""Pure functions on Chinese and English text: no I/O, clock or model."""

__all__: list[str] = []
