"""Finding the recorded turn for a request, and saying how the two differ."""
