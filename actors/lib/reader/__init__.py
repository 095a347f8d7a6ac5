"""What the reader makes of a message, and of a question with its possible answers."""
