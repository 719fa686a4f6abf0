"""The release's settings, as the tool that builds the wheels reads them on each platform."""

from importlib.metadata import version
from pathlib import Path

import pytest
from cibuildwheel.options import CommandLineArguments, Options

import shiftmatch

ROOT = Path(__file__).parents[1]
EXPECTED = {
    "linux": {},
    "macos": {"CPPFLAGS": "-I/omp/include", "LDFLAGS": "-L/omp/lib -Wl,-rpath,/omp/lib"},
    "windows": {"SHIFTMATCH_FLAGS": "/openmp", "_LINK_": '"C:/Program Files/LLVM/lib/libomp.lib"'},
}


@pytest.mark.parametrize("platform", EXPECTED)
def test_each_platforms_settings_are_accepted(platform):
    arguments = CommandLineArguments.defaults()
    arguments.package_dir = ROOT
    options = Options(platform, arguments, env={})
    options.check_for_invalid_configuration([])
    variables = options.build_options(None).environment.as_dictionary({"OPENMP_PREFIX": "/omp"})
    assert variables.items() >= EXPECTED[platform].items()
    assert options.globals.build_selector("cp314-win_amd64")


def test_the_package_has_the_modules_version():
    assert version("shiftmatch") == shiftmatch.__version__
