"""Replaying a case under faults."""
