"""Renderings of a run's result."""
