"""Faults in the engine. lab.yaml says which checks each one must turn red."""

from agenarc.engine import RunJournal
from agenarc.lab.mutants import instead_of


@instead_of(RunJournal, "save")
def saves_no_results(*_, **__):
    pass
