"""The `agrc://` file system: a bundle's files, behind its manifest's permissions."""

from agenarc.vfs.files import AddressError, BundleFiles, DraftCheck, LeavesBundle, NoSuchFile
from agenarc.vfs.permissions import MAX_FILE_BYTES, SCHEME
from agenarc.vfs.pins import Pins

__all__ = [
    "MAX_FILE_BYTES", "SCHEME", "AddressError", "BundleFiles", "DraftCheck", "LeavesBundle",
    "NoSuchFile", "Pins",
]  # fmt: skip
