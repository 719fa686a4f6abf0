import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_home():
    return Path(os.environ["SHIFTMATCH_DATA"]).resolve()
