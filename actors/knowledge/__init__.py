"""Documents, databases and live services, searched side by side."""

__all__: list[str] = []
