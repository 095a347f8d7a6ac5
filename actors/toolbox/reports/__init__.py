"""Lays an analysis out as PDF, Excel or Markdown."""
