"""Keeps all that a run starts on its tape: child processes, forks, threads and tasks."""
