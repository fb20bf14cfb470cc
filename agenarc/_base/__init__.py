"""Plumbing that knows nothing of tapes or flows. Every package may import any module here."""
