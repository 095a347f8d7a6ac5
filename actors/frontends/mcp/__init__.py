"""mnemobus as an MCP server."""
