"""The ways in: each turns some client's traffic into requests for a player."""
