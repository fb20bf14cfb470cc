"""Measures the clients of tests/clients, and writes the tables in docs/guides/clients.md.

    python -m tools.clients                  # all of them; rewrites the tables
    python -m tools.clients crewai strands   # only these; prints their rows and writes nothing

It exits 1 if a cell says no. It needs the extra `dev`, npm and curl. The clients that are kept
apart are installed at their latest versions, each in an environment of its own.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.clients.roster import CLIENTS, HARD_CODED, Client
from tests.clients.trial import COLUMNS, Trial, try_client, try_hard_coded

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/guides/clients.md"
UV = sys.executable, "-m", "uv"
HEADINGS = ("Client", "Version", "Protocol", *COLUMNS, "Hits on replay")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def prepare(client: Client, environments: Path, work: Path) -> tuple[str, str]:
    """Installs what the client needs. Gives the interpreter that runs it, and its version."""
    home, python = environments / client.package, sys.executable
    packages = client.package, *client.companions
    if client.is_node:
        latest = (f"{package}@latest" for package in packages)
        output_of("npm", "install", "--loglevel=error", "--prefix", home, *latest)
        (work / "node_modules").symlink_to(home / "node_modules")
        manifest = home / "node_modules" / client.package / "package.json"
        return python, json.loads(manifest.read_bytes())["version"]
    if client.apart:
        python = str(home / "bin/python")
        output_of(*UV, "venv", "--quiet", "--allow-existing", "--python", sys.executable, home)
        install = *UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", python
        newest = "--upgrade-package", client.package
        output_of(*install, *newest, "--editable", ROOT, *packages)
    asking = f"import importlib.metadata as m; print(m.version({client.package!r}))"
    return python, output_of(python, "-c", asking)


def measure(clients: list[Client], environments: Path) -> Iterator[tuple[Client, str, Trial]]:
    """Tries several at a time, since much of a sweep is the clients' waiting between retries."""
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(3) as pool:
        ready = []
        for client in clients:  # before any runs, since two may share an environment
            (work := Path(scratch, client.name)).mkdir()
            ready.append((client, work, *prepare(client, environments, work)))
        trials = [pool.submit(try_client, c, work, python) for c, work, python, _ in ready]
        for (client, _, _, version), trial in zip(ready, trials, strict=True):
            yield client, version, trial.result()


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def table(headings: tuple[str, ...], rows: list[str]) -> str:
    return "\n".join([row(*headings), "|---" * len(headings) + "|", *rows])


def row_of(client: Client, version: str, trial: Trial) -> str:
    notable = [name for name in ("broken", "left the tape") if trial.cells[name]]
    counts = [f"{trial.cells.total()} cells", *(f"{trial.cells[name]} {name}" for name in notable)]
    said = dict.fromkeys(COLUMNS, "yes") | {"Sweeps": f"yes: {', '.join(counts)}"}
    said |= {column: f"**no**: {why}" for column, why in trial.objections.items()}
    return row(client.title, version, client.protocol, *said.values(), trial.hits)


def with_table(page: str, name: str, text: str) -> str:
    """Puts the text between the page's two comments of that name."""
    between = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.S)
    page, places = between.subn(lambda _: f"\n{text}\n\n", page)
    if places != 1:
        sys.exit(f"{PAGE} needs one <!-- {name} --> and one <!-- /{name} -->.")
    return page


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    known = {client.name: client for client in CLIENTS}
    parser.add_argument("names", nargs="*", metavar="CLIENT", help=", ".join(known))
    parser.add_argument(
        "--environments",
        type=Path,
        default=Path.home() / ".cache/agenarc-clients",
        help="where the environments are kept (default: %(default)s)",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="show what AgenArc printed")
    options = parser.parse_args()
    if unknown := set(options.names) - known.keys():
        parser.error(f"no client {min(unknown)}. There are: {', '.join(known)}")

    rows, failed = [], False
    clients = [known[name] for name in dict.fromkeys(options.names or known)]
    for client, version, trial in measure(clients, options.environments.resolve()):
        rows.append(row_of(client, version, trial))
        failed |= bool(trial.objections)
        shown = trial.output if trial.objections or options.verbose else ""
        print(shown + rows[-1], flush=True)
    if options.names:
        return int(failed)

    children = []
    for title, command in HARD_CODED.items():
        with TemporaryDirectory() as work:
            fate, hits = try_hard_coded(command, Path(work))
        children.append(row(title, fate, hits))
        failed |= bool(hits)
        print(children[-1], flush=True)
    page = with_table(PAGE.read_text("utf-8"), "clients", table(HEADINGS, rows))
    page = with_table(page, "children", table(("Program", "Its call is", HEADINGS[-1]), children))
    PAGE.write_text(page, "utf-8")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
