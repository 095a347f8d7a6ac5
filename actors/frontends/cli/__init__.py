"""The `mnemobus` command."""
