"""The `agrc://` file system: a bundle's files, behind its manifest's permissions."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.vfs.files import AddressError, BundleFiles, DraftCheck, LeavesBundle, NoSuchFile
    from agenarc.vfs.permissions import MAX_FILE_BYTES, SCHEME
    from agenarc.vfs.pins import Pins, Stamp, stamp
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "MAX_FILE_BYTES", "SCHEME", "AddressError", "BundleFiles", "DraftCheck", "LeavesBundle",
    "NoSuchFile", "Pins", "Stamp", "stamp",
]  # fmt: skip
