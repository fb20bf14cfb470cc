"""`agenarc pack`."""

from pathlib import Path
from typing import Annotated

import typer

from agenarc._base.paths import BUNDLE_SUFFIX
from agenarc._base.text import plural
from agenarc.cli import new_app
from agenarc.errors import FileError

app = new_app()


@app.command()
def pack(
    source: Annotated[Path, typer.Argument(help="A bundle's folder.")],
    output: Annotated[
        Path | None,
        typer.Argument(
            help="The zip. By default NAME.agrc, or NAME.packed.agrc if that is SOURCE."
        ),
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="List the files.")] = False,
) -> None:
    """Zip a bundle with its children. The same files always give the same bytes."""
    from zipfile import is_zipfile

    from agenarc._base.documents import write_atomically
    from agenarc.cli._flow.display import show_warnings
    from agenarc.protocol import zip_files
    from agenarc.runtime import files_to_pack, open_flow

    if source.is_file():
        raise FileError(source, "is a file. Name the bundle's folder.")
    with open_flow(source) as plan:
        show_warnings(plan)
        target = _target(source, output)
        if target.exists() and not is_zipfile(target):
            raise FileError(target, "exists and is not a packed bundle. Choose another name.")
        try:
            files = files_to_pack(plan, target)
            write_atomically(target, zip_files(files))
        except OSError as error:
            raise FileError(error.filename, f"cannot be read: {error.strerror}.") from error
    if verbose:
        print("\n".join(f"  {name}" for name in sorted(files)))
    print(f"Packed {plural(len(files), 'file')} into {target}")


def _target(source: Path, output: Path | None) -> Path:
    if source.name in ("", ".."):
        source = source.resolve()
    if output is None:
        name = source.name.removesuffix(BUNDLE_SUFFIX)
        return source.with_name(name + (".packed" if name != source.name else "") + BUNDLE_SUFFIX)
    if output.is_dir() and output.suffix != BUNDLE_SUFFIX and output.resolve() != source.resolve():
        output /= source.name
    return output if output.suffix == BUNDLE_SUFFIX else Path(f"{output}{BUNDLE_SUFFIX}")
