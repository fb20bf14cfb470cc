"""The `.agrc` format: the models of its two files, and the forms that a bundle takes on disk."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.protocol.archive import check_size, zip_files
    from agenarc.protocol.bundle import FLOW_FILE, MANIFEST_FILE, Bundle, Location, Opener, inside
    from agenarc.protocol.parsing import UNREADABLE, read_flow, read_manifest
    from agenarc.protocol.problems import InvalidBundle, Problem, ProblemLog, errors_in
    from agenarc.protocol.schema import Manifest
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "FLOW_FILE", "MANIFEST_FILE", "UNREADABLE", "Bundle", "InvalidBundle", "Location", "Manifest",
    "Opener", "Problem", "ProblemLog", "check_size", "errors_in", "inside", "read_flow",
    "read_manifest", "zip_files",
]  # fmt: skip
