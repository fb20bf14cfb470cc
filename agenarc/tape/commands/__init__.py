"""The work of the `agenarc tape` commands."""
