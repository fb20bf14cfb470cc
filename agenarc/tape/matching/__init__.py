"""Finds the turn for a request, and says how the two differ."""
