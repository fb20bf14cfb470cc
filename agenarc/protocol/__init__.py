"""The `.agrc` format: the models of its two files, and the forms that a bundle takes on disk."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc._base.values import MAX_NESTING, nested_too_deeply, parse_json
    from agenarc.protocol.archive import check_size, zip_files
    from agenarc.protocol.bundle import (
        FLOW_FILE,
        MANIFEST_FILE,
        Bundle,
        Location,
        Opener,
        as_problem,
        inside,
    )
    from agenarc.protocol.parsing import (
        UNREADABLE,
        describe,
        read_flow,
        read_manifest,
        warn_of_keys,
    )
    from agenarc.protocol.problems import InvalidBundle, Problem, ProblemLog, keys_of
    from agenarc.protocol.schema import Manifest
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "FLOW_FILE",
    "MANIFEST_FILE",
    "MAX_NESTING",
    "UNREADABLE",
    "Bundle",
    "InvalidBundle",
    "Location",
    "Manifest",
    "Opener",
    "Problem",
    "ProblemLog",
    "as_problem",
    "check_size",
    "describe",
    "inside",
    "keys_of",
    "nested_too_deeply",
    "parse_json",
    "read_flow",
    "read_manifest",
    "warn_of_keys",
    "zip_files",
]
