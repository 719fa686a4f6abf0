import doctest
from importlib import import_module
from pathlib import Path

import pytest

import shiftmatch

ROOT = Path(shiftmatch.__file__).parent
MODULES = [
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_give_what_they_show(name):
    failed, attempted = doctest.testmod(
        import_module(name), optionflags=doctest.NORMALIZE_WHITESPACE
    )
    assert failed == 0 < attempted
