"""Programs that people and other programs talk to."""
