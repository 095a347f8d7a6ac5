"""What the actors share. Nothing here is an actor, and nothing imports one."""
