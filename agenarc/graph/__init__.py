"""The structure of a flow: what waits for what, and where the loops are."""

from agenarc.graph.build import build_graph
from agenarc.graph.structure import SELECTED, Graph, Link, Loop

__all__ = ["SELECTED", "Graph", "Link", "Loop", "build_graph"]
