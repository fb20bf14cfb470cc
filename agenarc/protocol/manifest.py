"""The models of manifest.json."""

import re
from typing import Any, Literal

from pydantic import ConfigDict, Field

from agenarc.protocol.schema import Document

RIGHTS = re.compile(r"^[r-][w-][x-]$")

AutonomyLevel = Literal["level_0", "level_1", "level_2", "level_3", 0, 1, 2, 3]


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
        default_factory=list, description="The variables that {{env.NAME}} may read."
    )
    autonomy_level: AutonomyLevel | None = None
    max_memory_mb: int = Field(
        default=128, ge=1, le=2**20, description="The memory limit of a script."
    )
    allowed_modules: list[str] = Field(default_factory=list, description="Has no effect.")
    gas_budget: int = Field(default=1000, description="Has no effect.")

    @property
    def paths(self) -> dict[str, str]:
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
    immutable_nodes: list[str] = Field(default_factory=list)
    immutable_anchors: list[Anchor] = Field(default_factory=list)
    autonomy_level: AutonomyLevel | None = None
    permissions: Permissions = Field(default_factory=Permissions)

    @property
    def autonomy(self) -> int:
        """From 0 to 3, wherever and however the manifest spells it."""
        levels = (self.permissions.autonomy_level, self.autonomy_level, 1)
        return int(str(next(level for level in levels if level is not None))[-1])

    @property
    def immutable_ids(self) -> list[str]:
        return [*self.immutable_nodes, *(anchor.node_id for anchor in self.immutable_anchors)]
