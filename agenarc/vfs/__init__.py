"""The `agrc://` file system: a bundle's files, behind its manifest's permissions."""
