"""Tells what the user's code has left going from what is at rest, and waits for the former."""
