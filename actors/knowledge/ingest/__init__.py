"""Takes files from the disk to the index."""
