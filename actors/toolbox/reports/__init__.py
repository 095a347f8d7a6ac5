"""Lays an analysis out as PDF, Excel or Markdown."""

__all__: list[str] = []
