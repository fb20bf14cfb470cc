"""Gives an operator its services."""

from typing import Any

from agenarc.engine import NodeCall


def services_of(call: NodeCall) -> Any:
    return call.services
