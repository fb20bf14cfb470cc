"""Graded labs: finding them, running their checks on pytest, and reporting."""
