"""Turns the traffic of HTTP clients, tools and other processes into requests for a player."""
