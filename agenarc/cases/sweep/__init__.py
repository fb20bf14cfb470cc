"""Replaying a passing case under faults: what brings each about, and how the case took it."""
