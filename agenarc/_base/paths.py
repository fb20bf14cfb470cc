"""How AgenArc's files are named, and where those that come with it are."""

from pathlib import Path

TAPE_SUFFIX = ".tape.yaml"
CASE_SUFFIX = ".case.yaml"
CASE_SUFFIXES = (CASE_SUFFIX, ".case.yml")
BUNDLE_SUFFIX = ".agrc"
ROWS_SUFFIX, TAKES_SUFFIX, VARIANTS_SUFFIX = ".rows", ".takes", ".variants"
SUITE_FILE = "agenarc.yaml"
TAKES_COUNT = "count.txt"
TAPE_FOLDER_SUFFIXES = (VARIANTS_SUFFIX, ROWS_SUFFIX, TAKES_SUFFIX)
"""The folders that may lie beside a case's tape, in the order in which they nest."""

PACKAGE = Path(__file__).parents[1]
# A wheel carries labs/, tapes/ and the starter bundle inside the package; a checkout, beside it.
BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent


def folder_beside(tape: Path, suffix: str) -> Path:
    """Gives what has a tape's name and another suffix, such as the folder of its takes."""
    return tape.with_name(tape.name.removesuffix(TAPE_SUFFIX) + suffix)


def lineage_of(tape: Path) -> list[Path]:
    """Lists a tape, and then each one that it is a take, row or variant of. The case's is last."""
    lineage = [tape]
    for suffix in reversed(TAPE_FOLDER_SUFFIXES):
        if (folder := lineage[-1].parent).suffix == suffix:
            lineage.append(folder.with_suffix(TAPE_SUFFIX))
    return lineage
