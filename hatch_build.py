"""Puts the IDE's page into the wheel, where Node is at hand to build it."""

import sys
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PageHook(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            return  # `agenarc visualize` builds it on first use.
        root = Path(self.root)
        sys.path.insert(0, self.root)
        from agenarc.errors import MissingExtra
        from agenarc.visualization.building import build_page

        try:
            page = build_page(root / "frontend", self.app.display_info)
        except MissingExtra as reason:
            self.app.display_warning(f"This wheel will lack `agenarc visualize`. {reason}")
        else:
            build_data["force_include"][str(page)] = "agenarc/visualization/page"
