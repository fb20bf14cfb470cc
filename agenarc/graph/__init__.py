"""The structure of a flow: what waits for what, and where the loops are."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.graph.build import build_graph
    from agenarc.graph.structure import SELECTED, Graph, Link, Loop
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = ["SELECTED", "Graph", "Link", "Loop", "build_graph"]
