"""An import-linter contract: packages import each other only through their public modules."""

import ast
from functools import cache
from pathlib import Path

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output

ROOT = Path(__file__).parents[1]
_SHARED = "_base"


@cache
def is_public(module: str) -> bool:
    """A module is public if it has an `__all__`."""
    path = ROOT / module.replace(".", "/")
    source = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    assignments = (n for n in ast.parse(source.read_bytes()).body if isinstance(n, ast.Assign))
    return any(ast.unparse(node.targets[0]) == "__all__" for node in assignments)


def _package_of(module: str) -> str:
    return [*module.split("."), ""][1]


class PublicModules(Contract):
    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        ours = {module for module in graph.modules if module.partition(".")[0] == "agenarc"}
        breaches = [
            f"{importer} -> {imported}, which has no __all__"
            for importer in sorted(ours)
            for imported in sorted(graph.find_modules_directly_imported_by(importer) & ours)
            if _package_of(imported) not in (_package_of(importer), _SHARED)
            and not is_public(imported)
        ]
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for breach in check.metadata["breaches"]:
            output.print_error(breach, bold=False)
