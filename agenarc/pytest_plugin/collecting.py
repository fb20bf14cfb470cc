"""Collects cases under plain pytest, also from the folders that it would not look into."""

import os
from collections.abc import Generator, Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pytest

from agenarc._base.project_files import is_foreign
from agenarc.errors import AgenArcError
from agenarc.pytest_plugin import finding
from agenarc.pytest_plugin.shards import Shard

# pytest's default for `norecursedirs`, which is nobody's decision to leave cases out.
_DROPPED_BY_DEFAULT = ("*.egg", ".*", "_darcs", "build", "CVS", "dist", "venv", "{arch}")
_SHARD_IS_EMPTY = "agenarc_shard_is_empty"
_CHOOSING = ("case_tag", "case_variant", "case_where", "case_take")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Collecting(config))


class _Collecting:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._dropped: dict[Path, None] = {}
        self._is_shard_empty = False
        try:
            shard = config.getoption("case_shard")
            self._shard = None if shard is None else Shard.read(shard, "--case-shard")
        except AgenArcError as error:
            raise pytest.UsageError(str(error)) from None
        option = config.option
        if any(
            number is not None and number < 1 for number in (option.case_take, option.case_takes)
        ):
            raise pytest.UsageError("--case-take and --case-takes are numbers from 1.")
        if option.case_takes and not (option.case_record or option.tape_record):
            raise pytest.UsageError("--case-takes is for a recording. Add --case-record all.")

    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> pytest.Collector | None:
        if not (finding.is_case_file(file_path.name) or finding.is_misnamed_case(file_path)):
            return None
        from agenarc.pytest_plugin.cases import CaseCollector

        return CaseCollector.from_parent(parent, path=file_path)

    @pytest.hookimpl(wrapper=True)
    def pytest_ignore_collect(self, collection_path: Path) -> Generator[None, Any, Any]:
        if is_dropped := (yield):
            self._dropped[collection_path] = None
        return is_dropped

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, Any, Any]:
        """Adds the dropped cases before any plugin selects, and takes the shard afterwards."""
        collected = {item.path for item in items}
        for path in dict.fromkeys(self._dropped_cases()):
            if path not in collected and (file := self.pytest_collect_file(path, session)):
                items += session.genitems(file)
        if (
            not self._config.pluginmanager.has_plugin(finding.CASE_SESSION)
            and not self._chooses_cases
        ):
            result = yield
        else:
            from agenarc.pytest_plugin import choosing

            choosing.choose(self._config, items)
            with choosing.tags_as_marks(self._config, items):
                result = yield
        if self._shard and items:
            items[:], others = self._shard.split(items)
            self._config.hook.pytest_deselected(items=others)
            self._is_shard_empty = not items
            getattr(self._config, "workeroutput", {})[_SHARD_IS_EMPTY] = not items
        return result

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._is_shard_empty |= getattr(node, "workeroutput", {}).get(_SHARD_IS_EMPTY, False)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._is_shard_empty and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    @property
    def _chooses_cases(self) -> bool:
        return any(map(self._config.getoption, _CHOOSING))

    def _dropped_cases(self) -> Iterator[Path]:
        """Under a folder on the command line only `--ignore` leaves a case out."""
        config = self._config
        start = config.invocation_params.dir
        folders = [_absolute(start / argument) for argument in config.args]
        are_named = config.args_source == pytest.Config.ArgsSource.ARGS
        for path in self._dropped:
            is_by_default = any(fnmatch(path.name, pattern) for pattern in _DROPPED_BY_DEFAULT)
            if not (are_named or is_by_default) or not any(map(path.is_relative_to, folders)):
                continue
            if self._is_ignored(path) or path.name == "__pycache__" or is_foreign(path):
                continue
            found = finding.case_files_in(path, unseen=[]) if path.is_dir() else [path]
            yield from (file for file in found if not self._is_ignored(file))

    def _is_ignored(self, path: Path) -> bool:
        option, start = self._config.getoption, self._config.invocation_params.dir
        paths = [_absolute(start / ignored) for ignored in option("ignore") or ()]
        globs = [str(_absolute(start / glob)) for glob in option("ignore_glob") or ()]
        return any(
            part in paths or any(fnmatch(str(part), glob) for glob in globs)
            for part in (path, *path.parents)
        )


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  # as pytest does, it follows no link
