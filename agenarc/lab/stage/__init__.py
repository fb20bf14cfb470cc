"""The `stage` fixture, which runs a lab's subject in real processes."""

# Copies of the labs of 1.0.0 import it from here.
from agenarc.lab.stored import state_of as state_of
