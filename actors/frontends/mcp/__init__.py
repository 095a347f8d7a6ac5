"""mnemobus as an MCP server."""

__all__: list[str] = []
