"""Reads and writes the files that people keep, and explains what is wrong with a bad one."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc._base.documents.files import (
        MAX_FILE_BYTES,
        Place,
        collection_paused,
        read_text,
        write_atomically,
    )
    from agenarc._base.documents.models import (
        Mistake,
        StrictModel,
        explain,
        file_error,
        format_mistake,
        format_schema,
        mistakes_in,
        parse_model,
        read_model,
        unknown_key,
        validate_model,
    )
    from agenarc._base.documents.yaml_format import (
        OneLine,
        check_limits,
        comments_in,
        fits_yaml,
        format_yaml,
        has_comment,
        lines_of,
        parse_yaml,
        tighten,
    )
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "MAX_FILE_BYTES", "Mistake", "OneLine", "Place", "StrictModel", "check_limits",
    "collection_paused", "comments_in", "explain", "file_error", "fits_yaml", "format_mistake",
    "format_schema", "format_yaml", "has_comment", "lines_of", "mistakes_in", "parse_model",
    "parse_yaml", "read_model", "read_text", "tighten", "unknown_key", "validate_model",
    "write_atomically",
]  # fmt: skip
