"""What a coding agent is told: a briefing at the start, and with each prompt what bears on it."""
