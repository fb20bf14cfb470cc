"""The `.agrc` format: the models of its two files, and the forms that a bundle takes on disk."""
