"""Reads and writes text files for plugins, as AgenArc does its own."""

from agenarc._base.documents.files import read_text, write_atomically

__all__ = ["read_text", "write_atomically"]
