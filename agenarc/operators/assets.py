"""The Asset_Reader, Asset_Writer and Runtime_Reload nodes, which work on the bundle's files."""

from contextlib import suppress
from typing import Literal

from pydantic import Field

from agenarc._base.values import as_text
from agenarc.engine import NodeCall, NodeFailure, NodeSettings, Operator, Outputs, Site, Traits
from agenarc.errors import did_you_mean
from agenarc.vfs import SCHEME, AddressError, LeavesBundle, NoSuchFile

_OPERATIONS = ("create", "update", "delete")
_TARGETS = ("plugins", "scripts", "both")


class _FileSettings(NodeSettings):
    path: str | None = Field(None, description="An agrc:// address. The input of this name wins.")
    encoding: str = "utf-8"


def _address(call: NodeCall) -> str:
    address = call.input_or_setting("path")
    if not isinstance(address, str):
        raise NodeFailure(f"path should be an address such as {SCHEME}assets/notes.txt.")
    return address


def _check_access(site: Site, right: str, must_exist: bool) -> None:
    defaults = {port.name: port.default for port in site.node.inputs}
    address = defaults.get("path") or site.settings.path
    if not isinstance(address, str) or "{" in address:
        return
    try:
        site.files.locate(address, right)
        if must_exist and not site.files.is_writable(address):
            site.files.read(address, "latin-1")  # Any bytes will do: the encoding may be an input.
    except LeavesBundle as error:
        site.error(str(error))
    except AddressError as error:
        site.will_fail(str(error))


def _one_of(choices: tuple[str, ...], call: NodeCall, name: str) -> str:
    choice = str(call.input_or_setting(name))
    if choice not in choices:
        hint = did_you_mean(choice, choices)
        raise NodeFailure(f"{name} is '{choice}', not one of {', '.join(choices)}.{hint}")
    return choice


class AssetReader(Operator):
    """Reads one of the bundle's files."""

    group = "Files"
    traits = Traits(inputs=("path", "encoding"), outputs=("content", "metadata", "success"))
    addresses = ("path",)

    class Settings(_FileSettings):
        required: bool = Field(True, description="False makes a missing file no failure.")

    def inspect(self, site: Site) -> Traits:
        _check_access(site, "r", must_exist=site.settings.required)
        return self.traits

    def run(self, call: NodeCall) -> Outputs:
        address = _address(call)
        try:
            content = call.files.read(address, call.input_or_setting("encoding"))
        except NoSuchFile as error:
            if call.settings.required:
                raise
            return self.failure_outputs(call, NodeFailure(str(error)))
        status = call.files.locate(address).stat()
        metadata = {"size": status.st_size, "modified": status.st_mtime, "path": address}
        return {"content": content, "metadata": metadata, "success": True}

    def failure_outputs(self, call: NodeCall, failure: NodeFailure) -> Outputs:
        return {"content": None, "metadata": {"error": failure.message}, "success": False}


class AssetWriter(Operator):
    """Creates, replaces or deletes one of the bundle's files."""

    group = "Files"
    traits = Traits(
        inputs=("path", "content", "encoding", "operation"),
        outputs=("success", "path", "error"),
        effect=True,
        safe_to_repeat=True,
    )
    addresses = ("path",)
    writes_files = True

    class Settings(_FileSettings):
        operation: Literal["create", "update", "delete"] = "create"
        allow_create: bool = Field(True, description="False refuses to make a new file.")
        atomic: bool = Field(True, description="Has no effect: every write is atomic.")

    def inspect(self, site: Site) -> Traits:
        _check_access(site, "w", must_exist=False)
        return self.traits

    def run(self, call: NodeCall) -> Outputs:
        address = _address(call)
        operation = _one_of(_OPERATIONS, call, "operation")
        if operation != "delete":
            self._write(call, address, operation)
        elif call.interrupted:
            with suppress(NoSuchFile):
                call.files.delete(address)
        else:
            call.files.delete(address)
        return {"success": True, "path": address, "error": None}

    def _write(self, call: NodeCall, address: str, operation: str) -> None:
        content, encoding = call.inputs.get("content"), call.input_or_setting("encoding")
        if content is None:
            raise NodeFailure(f"no content came in, so {address} was left as it is.")
        text = as_text(content)
        path = call.files.locate(address, "w")
        if not path.exists() and not call.settings.allow_create:
            raise NodeFailure(f"{address} does not exist, and allow_create is false.")
        if path.exists() and operation == "create":
            # The file may be this very attempt's, made just before the run was killed.
            if call.interrupted and path.read_bytes() == text.encode(encoding):
                return
            raise NodeFailure(f"{address} exists. To replace it, set operation to 'update'.")
        call.files.write(address, text, encoding, call.services.check_draft)

    def failure_outputs(self, call: NodeCall, failure: NodeFailure) -> Outputs:
        return {"success": False, "path": call.input_or_setting("path"), "error": failure.message}


class RuntimeReload(Operator):
    """Takes up the bundle's edited scripts, prompts and plugins, unless any of them is broken."""

    group = "Files"
    traits = Traits(
        inputs=("target",),
        outputs=("success", "error", "reloaded_scripts"),
        effect=True,
        safe_to_repeat=True,
    )

    class Settings(NodeSettings):
        target: Literal["plugins", "scripts", "both"] = "both"

    async def run(self, call: NodeCall) -> Outputs:
        target = _one_of(_TARGETS, call, "target")
        root = call.run.plan.bundle.root
        reloaded = [] if target == "scripts" else ["plugins"]
        if target != "plugins" and root:
            reloaded += [f"scripts/{path.name}" for path in sorted(root.glob("scripts/*.py"))]
        await call.services.reload(call, target)
        return {"success": True, "error": None, "reloaded_scripts": reloaded}

    def failure_outputs(self, call: NodeCall, failure: NodeFailure) -> Outputs:
        return {"success": False, "error": failure.message, "reloaded_scripts": []}
