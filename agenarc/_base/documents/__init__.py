"""Reading and writing the files that people keep: text, YAML, and models made from them."""

from typing import TYPE_CHECKING, Any

from agenarc._base.documents.files import MAX_FILE_BYTES, read_text, write_atomically

if TYPE_CHECKING:
    from agenarc._base.documents.yaml_reader import read_yaml

__all__ = ["MAX_FILE_BYTES", "read_text", "read_yaml", "write_atomically"]


def __getattr__(name: str) -> Any:
    # Loaded late: a command that reads only JSON should not pay for the YAML parser.
    if name == "read_yaml":
        from agenarc._base.documents.yaml_reader import read_yaml

        return read_yaml
    raise AttributeError(name)
