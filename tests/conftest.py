import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from shiftmatch import _core
from shiftmatch.base import defaults

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and the tests of it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_home():
    folder = os.environ.get("SHIFTMATCH_DATA")
    if not folder:
        pytest.skip("needs the benchmark data: set SHIFTMATCH_DATA to its folder")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def few_trees():
    """Boosts in a fifth of the steps, for tests that are not about the trees' accuracy."""
    quick = {"boosting_rounds": 20, "learning_rate": 0.4}
    with defaults.changed(**({} if os.environ.get("SHIFTMATCH_FULL_SIZE") else quick)):
        yield


@pytest.fixture
def small_cells():
    """Takes the paths for many rows from 1,200 of them on."""
    with defaults.changed(exact_rows=1200, cell_rows=350, sample_rows=300):
        yield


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
    if not os.environ.get("SHIFTMATCH_FULL_SIZE"):
        for item in (item for item in items if item.get_closest_marker("full_size")):
            item.add_marker(pytest.mark.skip(reason="too large here: scripts/check-floors runs it"))
    gc.freeze()  # or each full collection would walk all the libraries that the tests import
