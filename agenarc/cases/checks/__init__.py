"""The keys of `expect`."""
