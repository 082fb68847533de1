import pytest

from edge_bss.daemon.problems import Problems
from edge_bss.daemon.store.state import StateFolder


@pytest.fixture
def problems():
    return Problems()


@pytest.fixture
def state(tmp_path, problems):
    return StateFolder(tmp_path, problems)
