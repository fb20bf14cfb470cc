"""The command `agenarc init`, which sets up a provider and copies a starter bundle."""

import shlex
import shutil
import sys
from contextlib import aclosing
from pathlib import Path
from typing import Annotated, Any

import typer

from agenarc._base import documents
from agenarc._base.paths import BUNDLE_SUFFIX, BUNDLED, TAPE_SUFFIX
from agenarc.errors import AgenArcError, FileError, RunFailed, did_you_mean

_EXAMPLE = BUNDLED / "examples" / f"my_first_agent{BUNDLE_SUFFIX}"
_CHECK_SECONDS = 30


def init(
    provider: Annotated[
        str | None, typer.Option(help="Its name. Given this, init asks no questions.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="The model to use by default.")] = None,
    api_key: Annotated[
        str, typer.Option(help="Its key; - reads it from standard input.", show_default=False)
    ] = "",
    base_url: Annotated[str | None, typer.Option(help="Its address, if not a known one.")] = None,
    protocol: Annotated[str | None, typer.Option(help="openai or anthropic.")] = None,
    temperature: Annotated[float | None, typer.Option(min=0, help="Its default.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Make one small call first.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace this provider's settings.")
    ] = False,
    example: Annotated[
        Path | None, typer.Option(metavar="NAME.agrc", help="Copy a starter bundle here.")
    ] = None,
) -> None:
    """Set up a model provider, and copy a starter bundle."""
    given = {
        "api_key": sys.stdin.readline().strip() if api_key == "-" else api_key.strip(),
        "base_url": base_url,
        "default_model": model,
        "protocol": protocol,
        "temperature": temperature,
    }
    if example and (example.exists() or _tape_of(example).exists()):
        raise FileError(example, "or its tape exists already. Choose another name.")
    if provider:
        _set_up(provider, given, check=check, force=force)
    elif example is None or any(given.values()):
        example = _interview(given, force) or example
    if example:
        _copy_example(example)


def _interview(given: dict[str, Any], force: bool) -> Path | None:
    """Sets up a provider from answers, and returns where to copy the example, if anywhere."""
    from agenarc.config import KNOWN_ADDRESSES, get_config

    try:
        print(f"Known providers: {', '.join(KNOWN_ADDRESSES)}. Any other name needs an address.")
        name = typer.prompt("Provider", default="openai").strip()
        if name.lower() not in KNOWN_ADDRESSES:
            given["base_url"] = given["base_url"] or typer.prompt("Address (ends in /v1)")
        if not given["api_key"]:
            question, is_typed = "API key (empty if none)", sys.stdin.isatty()
            key = typer.prompt(question, "", hide_input=is_typed, show_default=False)
            given["api_key"] = key.strip()
        given["default_model"] = given["default_model"] or typer.prompt("Model").strip()
        if not force and _same_name(get_config().get("providers", {}), name):
            force = typer.confirm(f"Replace the settings of '{name}'?")
        _set_up(name, given, check=typer.confirm("Test the connection?", True), force=force)
        starter = Path("my_agent.agrc")
        if starter.exists() or _tape_of(starter).exists():
            return None
        return starter if typer.confirm(f"Copy a starter bundle to {starter}?", True) else None
    except typer.Abort:
        raise AgenArcError(
            "No answer was given. To be asked nothing: agenarc init --provider NAME --model MODEL"
        ) from None


def _same_name(providers: dict[str, Any], name: str) -> str | None:
    """Finds a provider as `Config.provider` does, whatever its capitals."""
    return next((known for known in providers if known.lower() == name.lower()), None)


def _set_up(name: str, given: dict[str, Any], *, check: bool, force: bool) -> None:
    from agenarc.config import KNOWN_ADDRESSES, Config, config_path, get_config

    if not given["base_url"] and name.lower() not in KNOWN_ADDRESSES:
        hint = did_you_mean(name, KNOWN_ADDRESSES)
        raise AgenArcError(f"'{name}' is not a known provider, so it needs --base-url.{hint}")
    path, before = config_path(), get_config()
    providers = before.get("providers", {})
    if (existing := _same_name(providers, name)) and not force:
        raise FileError(path, f"'{existing}' is set up already. To replace it, add --force.")
    section = {key: value for key, value in given.items() if value not in (None, "")}
    providers = providers | {existing or name: section}
    config = Config(before.data | {"default_provider": existing or name, "providers": providers})
    if not config.provider(name).model:
        raise AgenArcError("Name the model to use by default with --model.")
    if check:
        _check(config, name)
    if "#" in before.text:
        documents.write_atomically(backup := path.with_suffix(".yaml.bak"), before.text, mode=0o600)
        print(f"Comments are not kept, so the file as it was is now {backup}")
    documents.write_atomically(path, documents.format_yaml(config.data), mode=0o600)
    print(f"Saved '{name}' as the default provider in {path}")


def _check(config: Any, name: str) -> None:
    import asyncio

    from agenarc._base.secrets import Secrets
    from agenarc.engine import NodeFailure
    from agenarc.operators import ModelRequest, Models

    provider = config.provider(name)
    messages = [{"role": "user", "content": "Say OK."}]
    request = ModelRequest(provider.model, messages, provider.temperature, None, False, [], None)

    async def call() -> None:
        async with aclosing(Models(config)) as models, asyncio.timeout(_CHECK_SECONDS):
            await models.send(provider, request, print)

    try:
        asyncio.run(call())
    except (NodeFailure, TimeoutError) as error:
        reason = Secrets(config.named_secrets().values()).text(str(error) or "no answer in time.")
        raise RunFailed(f"The test call failed, so nothing was saved: {reason}") from None
    print(f"{provider.model} answered.")


def _tape_of(bundle: Path) -> Path:
    return bundle.with_name(bundle.name.removesuffix(BUNDLE_SUFFIX) + TAPE_SUFFIX)


def _copy_example(target: Path) -> None:
    try:
        shutil.copytree(_EXAMPLE, target)
        shutil.copyfile(_tape_of(_EXAMPLE), _tape_of(target))
    except OSError as error:
        raise FileError(error.filename or target, f"cannot be copied: {error.strerror}.") from error
    command = ["agenarc", "run", str(target), "--input", '{"payload":"Hello!"}']
    print(f"Copied a starter bundle. Try it:\n  {shlex.join(command)}")
    print(f"To run it without a provider, add --tape {shlex.quote(str(_tape_of(target)))}")
