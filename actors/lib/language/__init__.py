"""Word lists and patterns for Chinese and English, and the functions that apply them."""
