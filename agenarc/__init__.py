"""AgenArc: a deterministic, offline evaluation harness for LLM agents."""

__version__ = "1.0.0"
