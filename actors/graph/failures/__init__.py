"""Groups failed calls by kind, and suggests fixes."""
