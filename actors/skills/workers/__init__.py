"""The processes in which skills run, which can be killed."""
