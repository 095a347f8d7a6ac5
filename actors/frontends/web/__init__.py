"""The viewer, the JSON API and the OpenAI-compatible gateway."""
