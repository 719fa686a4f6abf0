import os
from pathlib import Path

import pytest
from hypothesis import settings

from shiftmatch import _core

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_home():
    folder = os.environ.get("SHIFTMATCH_DATA")
    if not folder:
        pytest.skip("needs the benchmark data: set SHIFTMATCH_DATA to its folder")
    return Path(folder).resolve()


@pytest.fixture(params=_core.instruction_sets())
def instruction_set(request):
    """Runs a test once on each instruction set that this CPU has."""
    before = _core.instruction_set()
    _core.use_instruction_set(request.param)
    yield request.param
    _core.use_instruction_set(before)


def pytest_collection_modifyitems(items):
    """Start with the longest tests, which would otherwise run on while other cores are idle."""
    items.sort(key=lambda item: "real_data" not in item.nodeid)
