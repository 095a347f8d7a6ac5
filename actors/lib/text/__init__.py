"""Pure functions on Chinese and English text: no I/O, clock or model."""
