"""Builds the page with Node. The wheel's build hook calls this, so it needs no library."""

import json
import shutil
from collections.abc import Callable
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from subprocess import DEVNULL, TimeoutExpired, run

from agenarc._base.paths import PACKAGE
from agenarc._base.sqlite import StoreError, try_lock
from agenarc.errors import MissingExtra

PACKAGED_PAGE = Path(__file__).parent / "page"
SOURCE = PACKAGE.parent / "frontend"

_OLDEST_NODE = 20
_LONGEST_BUILD_SECONDS = 600
_NEEDS = f"The IDE's page is built with Node.js {_OLDEST_NODE} or newer and npm"


def find_page(tell: Callable[[str], None]) -> Path:
    """Gives the page's folder. A wheel carries it, and a checkout builds it after each change."""
    if PACKAGED_PAGE.is_dir():
        return PACKAGED_PAGE
    if not (SOURCE / "build.mjs").is_file():
        raise MissingExtra(
            f"{_NEEDS}, and this copy of AgenArc was packaged without it. Install Node.js, and "
            "then AgenArc again with: pip install --force-reinstall --no-cache-dir ..."
        )
    return build_page(SOURCE, tell)


def build_page(source: Path, tell: Callable[[str], None]) -> Path:
    page, stamp, digest = source / "dist" / "page", source / "dist" / "stamp", _digest(source)

    def is_current() -> bool:
        return page.is_dir() and stamp.is_file() and stamp.read_text() == digest

    if is_current():
        return page
    node, npm = _find_node()
    try:
        if not (lock := try_lock(page.with_name("lock"), 2 * _LONGEST_BUILD_SECONDS)):
            raise TimeoutError("another build does not end")
        with closing(lock):
            if not is_current():
                tell("Building the IDE's page. This happens once.")
                stamp.unlink(missing_ok=True)
                _install_packages(source, npm)
                _run([node, "build.mjs", str(page)], source)
                stamp.write_text(digest)
    except (OSError, StoreError, TimeoutExpired) as error:
        raise MissingExtra(f"The IDE's page cannot be built in {source}: {error}") from error
    return page


def _digest(source: Path) -> str:
    digest = sha256()
    for path in sorted([source / "package.json", source / "build.mjs", *source.glob("src/**/*")]):
        if path.is_file():
            digest.update(path.relative_to(source).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()


def _find_node() -> tuple[str, str]:
    node, npm = shutil.which("node"), shutil.which("npm")
    advice = "Install that, and try again. Nothing else in AgenArc needs it."
    if not node or not npm:
        raise MissingExtra(f"{_NEEDS}, and {'npm' if node else 'node'} is not on PATH. {advice}")
    version = _run([node, "--version"], None).strip()
    if int(version.lstrip("v").partition(".")[0]) < _OLDEST_NODE:
        raise MissingExtra(f"{_NEEDS}, and this is Node.js {version}. {advice}")
    return node, npm


def _install_packages(source: Path, npm: str) -> None:
    """Installs the page's packages only if it must, since that removes a developer's linters."""
    modules = source / "node_modules"
    wanted = json.loads((source / "package.json").read_bytes())["dependencies"]

    def version_of(name: str) -> object:
        manifest = modules / name / "package.json"
        return manifest.is_file() and json.loads(manifest.read_bytes())["version"]

    unfinished = source / "dist" / "installing"
    if unfinished.exists():  # A package that looks installed may be only half there.
        shutil.rmtree(modules, ignore_errors=True)
    if any(version_of(name) != version for name, version in wanted.items()):
        unfinished.touch()
        _run([npm, "install", "--omit=dev"], source)
        unfinished.unlink()


def _run(command: list[str], folder: Path | None) -> str:
    done = run(
        command, cwd=folder, stdin=DEVNULL, capture_output=True, timeout=_LONGEST_BUILD_SECONDS
    )
    if done.returncode:
        name = " ".join([Path(command[0]).stem, *command[1:2]])
        printed = done.stderr.decode(errors="replace")
        raise MissingExtra(f"The IDE's page cannot be built: `{name}` failed.\n{printed}")
    return done.stdout.decode(errors="replace")
