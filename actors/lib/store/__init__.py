"""What the actors that keep data share: the database, the four data commands, and the hybrid index."""
