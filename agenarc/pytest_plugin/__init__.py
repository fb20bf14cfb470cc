"""Tapes and cases for pytest."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.pytest_plugin.suite import Spread, run_cases
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = ["Spread", "run_cases"]
