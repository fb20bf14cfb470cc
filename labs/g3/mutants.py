"""Faults in the engine. lab.yaml says which checks each one must turn red."""

from agenarc.engine.journal import Journal
from agenarc.lab.mutants import instead_of


@instead_of(Journal, "save")
def saves_no_results(*_, **__):
    pass
