import pytest

from tests.engine.conftest import bundle, cli, provider, run, start_provider, tape  # noqa: F401
from tests.plugins.services import Served


@pytest.fixture
def serve(tmp_path):
    """Starts `agenarc serve`, and kills whatever is left of it afterwards."""
    started = []

    def start(path, *options):
        started.append(served := Served(path, tmp_path / f"serve{len(started)}.log", *options))
        return served.wait_until_up()

    yield start
    for served in started:
        served.kill()
