"""LLM_Task, and the two protocols in which it calls models."""
