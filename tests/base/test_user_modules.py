import sys

import pytest

from agenarc._base.user_modules import CannotImport, UserModules


def test_own_modules_are_forgotten_and_libraries_stay(tmp_path):
    search_path = list(sys.path)
    sys.modules.pop("colorsys", None)
    for name in ("one", "two"):
        (folder := tmp_path / name).mkdir()
        (folder / "shop_agent.py").write_text(f"import colorsys\ndef run(): return {name!r}")
        with UserModules(folder) as modules:
            assert modules.function("shop_agent:run")() == name
    assert ("shop_agent" in sys.modules, "colorsys" in sys.modules) == (False, True)
    assert sys.path == search_path


def test_a_module_is_looked_for_above_the_folder_within_the_repository(tmp_path):
    for folder in ("repo/.git", "repo/src", "repo/cases"):
        (tmp_path / folder).mkdir(parents=True)
    for file in ("repo/src/inside.py", "outside.py"):
        (tmp_path / file).write_text("def run(): return 1")
    with UserModules(tmp_path / "repo/cases") as modules:
        assert modules.function("inside:run")() == 1
        with pytest.raises(CannotImport, match="Did you mean 'run'"):
            modules.function("inside:rum")
        with pytest.raises(CannotImport, match="Cannot import 'outside'"):
            modules.function("outside:run")
