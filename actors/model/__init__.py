"""Language-model providers."""

__all__: list[str] = []
