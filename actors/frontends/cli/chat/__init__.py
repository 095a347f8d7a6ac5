"""The terminal as a client: the chat, and a command that waits for one turn."""
