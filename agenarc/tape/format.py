"""Where copies of the labs of 1.0.0 look for `agenarc.tape.read_tape`."""

from agenarc.tape.file.format import read_tape as read_tape
