"""A tape on disk, and in memory once it is read."""
