import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_home():
    folder = os.environ.get("SHIFTMATCH_DATA")
    if not folder:
        pytest.skip("needs the benchmark data: set SHIFTMATCH_DATA to its folder")
    return Path(folder).resolve()
