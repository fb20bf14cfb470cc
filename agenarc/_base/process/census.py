"""Tells when this process has had a child that no Python code accounts for."""

import os
from typing import NamedTuple

HARMLESS_PROGRAMS = {"uname", "ldconfig", "lsb_release", "file", "sw_vers", "ver"}
"""Python and the SDKs run these to learn about the machine. None of them uses the network."""


class Census(NamedTuple):
    accounted: int
    """How often Python code has started a child, or waited for one."""
    ended: int
    """A figure that grows whenever any child has been waited for."""

    def shows_stranger_since(self, earlier: "Census") -> bool:
        return self.accounted == earlier.accounted and self.ended != earlier.ended


_accounted = 0


def account_for_child() -> None:
    """Says that a child which starts or ends about now is known."""
    global _accounted
    _accounted += 1


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def has_had_children() -> bool:
    return has_children() or take_census().ended > 0


def take_census() -> Census:
    try:
        import resource
    except ImportError:
        return Census(_accounted, 0)
    return Census(_accounted, resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt)
