"""Records every durable event as a node, and explains turns."""
