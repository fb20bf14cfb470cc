"""How AgenArc's files are named, and where those that come with it are."""

from pathlib import Path

TAPE_SUFFIX = ".tape.yaml"
CASE_SUFFIX = ".case.yaml"
CASE_SUFFIXES = (CASE_SUFFIX, ".case.yml")
BUNDLE_SUFFIX = ".agrc"

PACKAGE = Path(__file__).parents[1]
# A wheel carries labs/, tapes/ and the starter bundle inside the package; a checkout, beside it.
BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
