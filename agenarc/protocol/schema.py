"""The models of flow.json and manifest.json."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

__all__ = ["Document", "Edge", "ErrorHandling", "Flow", "Manifest", "Node", "Port"]

PORT_TYPES = ("any", "string", "number", "boolean", "object", "array")
RIGHTS = re.compile(r"^[r-][w-][x-]$")

SessionField = Annotated[str, Field(pattern=r"^[^\s.,={}]+(\.[^\s.,={}]+)*$")]
AutonomyLevel = Literal["level_0", "level_1", "level_2", "level_3", 0, 1, 2, 3]


# Pydantic reads a factory's signature. For `list` and `dict`, that slows each command's start.
def _no_items() -> list[Any]:
    return []


def _no_keys() -> dict[Any, Any]:
    return {}


class Document(BaseModel):
    """Part of a bundle file. Values are never coerced; unknown keys are kept, to be warned of."""

    model_config = ConfigDict(strict=True, extra="allow", defer_build=True)


class Port(Document):
    """A named input or output of a node."""

    name: str = Field(min_length=1)
    type: str = Field(description="A hint for readers. Values are not checked against it.")
    description: str | None = ""
    default: Any = Field(default=None, description="The value of an input that no edge feeds.")

    def __init__(self, *values: Any, **fields: Any) -> None:
        # Plugins write Port("text", "string").
        names = ("name", "type", "description", "default")[: len(values)]
        super().__init__(**dict(zip(names, values, strict=True)), **fields)


class ErrorHandling(Document):
    """What happens when the node fails."""

    strategy: Literal["abort", "skip", "retry", "fallback"] = "abort"
    max_retries: int = Field(default=0, alias="maxRetries", ge=0, le=1000)
    fallback_node: str | None = Field(default=None, alias="fallbackNode")
    error_port: str | None = Field(default="error", alias="errorPort", description="Has no effect.")


class Node(Document):
    """One step of a flow."""

    id: str = Field(min_length=1)
    type: str
    label: str
    description: str | None = ""
    config: dict[str, Any] = Field(default_factory=_no_keys)
    inputs: list[Port] = Field(default_factory=_no_items)
    outputs: list[Port] = Field(default_factory=_no_items)
    error_handling: ErrorHandling | None = Field(default=None, alias="errorHandling")
    checkpoint: bool = Field(default=False, description="Save the run once this node has finished.")
    idempotent: bool = Field(default=True, description="False if running the node twice does harm.")

    @property
    def fallback_id(self) -> str | None:
        """The node that runs in this one's place, if its strategy can come to that."""
        handling = self.error_handling
        if handling and handling.strategy in ("retry", "fallback"):
            return handling.fallback_node or None
        return None


class Edge(Document):
    """Carries a value if it has a `sourcePort`; otherwise it only orders its two nodes."""

    source: str
    target: str
    source_port: str | None = Field(default="", alias="sourcePort")
    target_port: str | None = Field(default="", alias="targetPort")
    label: str | None = ""
    style: Literal["solid", "dashed"] = "solid"

    def __str__(self) -> str:
        ends = ((self.source, self.source_port), (self.target, self.target_port))
        return " -> ".join(f"{node}.{port}" if port else node for node, port in ends)


class Flow(Document):
    """An agent, drawn as a graph."""

    json_schema: str | None = Field(default=None, alias="$schema")
    version: str = Field(pattern=r"^\d+\.\d+\.\d+$")
    nodes: list[Node]
    edges: list[Edge]
    error_node: str | None = Field(
        default=None, alias="errorNode", description="Runs when a failure is about to end the run."
    )
    entry_point: Any = Field(default=None, alias="entryPoint", description="Has no effect.")
    metadata: Any = None


class Permissions(Document):
    """Flags, and bundle paths mapped to three letters, as in `"prompts": "r--"`."""

    model_config = ConfigDict(
        json_schema_extra={"additionalProperties": {"type": "string", "pattern": RIGHTS.pattern}}
    )

    allow_arc_access: bool = Field(default=True, description="False closes every agrc:// address.")
    allow_prompt_read: bool = True
    allow_prompt_write: bool = False
    allow_script_read: bool = True
    allow_script_write: bool = False
    allow_flow_modification: bool = False
    allow_manifest_modification: bool = False
    allowed_env: list[str] = Field(
        default_factory=_no_items, description="The variables that {{env.NAME}} may read."
    )
    autonomy_level: AutonomyLevel | None = None
    max_memory_mb: int = Field(
        default=128, ge=1, le=2**20, description="The memory limit of a script."
    )
    allowed_modules: list[str] = Field(default_factory=_no_items, description="Has no effect.")
    gas_budget: int = Field(default=1000, description="Has no effect.")

    @property
    def paths(self) -> dict[str, str]:
        """The rights of each path that the manifest names."""
        return {
            path: rights
            for path, rights in (self.model_extra or {}).items()
            if isinstance(rights, str) and RIGHTS.fullmatch(rights)
        }


class Anchor(Document):
    """A node that the flow may not rewrite."""

    node_id: str
    reason: str | None = ""


class Manifest(Document):
    """A bundle's description and permissions."""

    json_schema: str | None = Field(default=None, alias="$schema")
    name: str | None = ""
    version: str | float | None = ""
    description: str | None = ""
    author: Any = ""
    entry: str = Field(default="flow.json", description="The flow's file, relative to the bundle.")
    hot_reload: bool = False
    session: SessionField | Annotated[list[SessionField], Field(min_length=1)] | None = Field(
        default=None,
        description="The event's field or fields that name its session, or `shared` for only one.",
    )
    immutable_nodes: list[str] = Field(default_factory=_no_items)
    immutable_anchors: list[Anchor] = Field(default_factory=_no_items)
    autonomy_level: AutonomyLevel | None = None
    permissions: Permissions = Field(default_factory=Permissions)

    @property
    def autonomy(self) -> int:
        """The autonomy level from 0 to 3, wherever and however the manifest spells it."""
        levels = (self.permissions.autonomy_level, self.autonomy_level, 1)
        return int(str(next(level for level in levels if level is not None))[-1])

    @property
    def immutable_ids(self) -> list[str]:
        """The ids of all nodes that the flow may not rewrite."""
        return [*self.immutable_nodes, *(anchor.node_id for anchor in self.immutable_anchors)]
