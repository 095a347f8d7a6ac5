"""Documents, databases and live services, searched side by side."""
