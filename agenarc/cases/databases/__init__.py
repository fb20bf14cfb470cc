"""Reads what an agent has committed to a database, and gives an attempt a database of its own."""
