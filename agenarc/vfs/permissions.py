"""What a flow may read and write."""

from pathlib import PurePosixPath

from agenarc.protocol import MANIFEST_FILE, Manifest

SCHEME = "agrc://"
MAX_FILE_BYTES = 10 * 2**20

_READABLE_BY_DEFAULT = ("prompts", "scripts", "assets")


class Rules:
    """A manifest's flags and paths as one table, in which the nearest listed ancestor decides."""

    def __init__(self, manifest: Manifest) -> None:
        self._permissions = permissions = manifest.permissions
        self._autonomy = manifest.autonomy
        self.flow_file = PurePosixPath(manifest.entry)
        self._levels = {self.flow_file: 2, PurePosixPath(MANIFEST_FILE): 3}
        self._flags = {
            (PurePosixPath("prompts"), "r"): "allow_prompt_read",
            (PurePosixPath("prompts"), "w"): "allow_prompt_write",
            (PurePosixPath("scripts"), "r"): "allow_script_read",
            (PurePosixPath("scripts"), "w"): "allow_script_write",
            (self.flow_file, "w"): "allow_flow_modification",
            (PurePosixPath(MANIFEST_FILE), "w"): "allow_manifest_modification",
        }
        self._rights = {
            PurePosixPath(path.removeprefix(SCHEME).strip("/")): rights
            for path, rights in permissions.paths.items()
        } or {
            **{PurePosixPath(folder): "r--" for folder in _READABLE_BY_DEFAULT},
            **{path: "rw-" for path, level in self._levels.items() if self._autonomy >= level},
        }

    def refusal(self, path: PurePosixPath, right: str) -> str | None:
        """Why `path` may not be read ("r") or written ("w"), or None if it may."""
        if not self._permissions.allow_arc_access:
            return "the manifest sets allow_arc_access to false"
        if right == "w" and self._autonomy < (level := self._levels.get(path, 0)):
            return f"changing {path} needs autonomy_level 'level_{level}' in the manifest"
        lineage = (path, *path.parents)
        flag = next((f for place in lineage if (f := self._flags.get((place, right)))), None)
        stated = flag is not None and flag in self._permissions.model_fields_set
        if flag and stated and not getattr(self._permissions, flag):
            return f"the manifest sets {flag} to false"
        listed = next((place for place in lineage if place in self._rights), None)
        if listed is not None and right in self._rights[listed]:
            return None
        # A flag grants what the manifest's own paths leave unsaid.
        if stated and (listed is None or not self._permissions.paths):
            return None
        needed = "rw-" if right == "w" else "r--"
        place = listed or path.parts[0]
        return f'the manifest does not allow it; add "{place}": "{needed}" to its permissions'
