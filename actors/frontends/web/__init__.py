"""The viewer, the JSON API and the OpenAI-compatible gateway."""

__all__: list[str] = []
