"""Builds the two extension modules; everything else is declared in pyproject.toml."""

import os
import sys
import tempfile
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

OPENMP_PROBE = "#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n"


class BuildExtensions(build_ext):
    """Adds optimisation flags, and OpenMP where the compiler has it."""

    def build_extensions(self) -> None:
        # No -march and no -ffast-math: the build is portable, and exp relies on IEEE rounding.
        optimise = ["/O2"] if sys.platform == "win32" else ["-O3", "-g0", "-ffp-contract=fast"]
        openmp = self.openmp_flags()
        for extension in self.extensions:
            extension.extra_compile_args += optimise
            if extension.language == "c++":
                extension.extra_compile_args += openmp
                extension.extra_link_args += openmp
        super().build_extensions()

    def openmp_flags(self) -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(OPENMP_PROBE)
            flags = ["-fopenmp"]
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=flags)
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=flags)
            except (CompileError, LinkError):
                print("warning: no OpenMP; shiftmatch will use one thread", file=sys.stderr)
                return []
        return flags


core = Pybind11Extension(
    "shiftmatch._core",
    sorted(glob("csrc/**/*.cpp", recursive=True)),
    depends=sorted(glob("csrc/**/*.hpp", recursive=True)),
    include_dirs=["csrc"],
    cxx_std=17,
)
sweep = Extension("shiftmatch.svm._dual_sweep", ["src/shiftmatch/svm/_dual_sweep.pyx"])

with ParallelCompile(default=os.cpu_count() or 1):
    setup(ext_modules=[core, *cythonize([sweep])], cmdclass={"build_ext": BuildExtensions})
