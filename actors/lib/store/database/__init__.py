"""An actor's own database, on SQLite or PostgreSQL."""
