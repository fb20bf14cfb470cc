"""Graded labs: finding them, running their checks on pytest, and reporting."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.lab.catalog import Lab, bundled_folders, bundled_labs, progress_of, select_labs
    from agenarc.lab.course.pages import build_pages
    from agenarc.lab.course.starter import write_starter
    from agenarc.lab.mutants import try_mutants
    from agenarc.lab.runner import LabOptions, LabRecording, record_lab, run_lab
    from agenarc.lab.stored import state_of
    from agenarc.lab.warmth import warm_up
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "Lab", "LabOptions", "LabRecording", "build_pages", "bundled_folders", "bundled_labs",
    "progress_of", "record_lab", "run_lab", "select_labs", "state_of", "try_mutants",
    "warm_up", "write_starter",
]  # fmt: skip
