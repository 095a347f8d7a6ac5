"""Long-term memory."""

__all__: list[str] = []
