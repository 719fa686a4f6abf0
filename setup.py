"""Builds the two extension modules; everything else is declared in pyproject.toml."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError, PlatformError

# No -march and no -ffast-math: the build is portable, and exp relies on IEEE rounding. The last two
# keep the code the same whichever flags Python itself was built with.
OPTIMISE = ["-O3", "-g0", "-ffp-contract=fast", "-fno-wrapv", "-DNDEBUG"]
# Unlike CFLAGS and CXXFLAGS, these come last and so prevail.
OVERRIDES = shlex.split(os.environ.get("SHIFTMATCH_FLAGS", ""))
# Compiler and linker flags. Apple's clang takes only the second pair.
OPENMP_FLAGS = [(["-fopenmp"], ["-fopenmp"]), (["-Xpreprocessor", "-fopenmp"], ["-lomp"])]
OPENMP_PROBE = "#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n"


class BuildExtensions(build_ext):
    """Adds optimisation flags, and OpenMP where the compiler has it."""

    def build_extensions(self) -> None:
        if self.compiler.compiler_type == "msvc":
            optimise = [f"/clang:{flag}" for flag in OPTIMISE]
            core_compile, core_link = [], [self.switch_to_clang_cl()]
        else:
            optimise = OPTIMISE
            core_compile, core_link = self.openmp_flags()
        for extension in self.extensions:
            extension.extra_compile_args += optimise + OVERRIDES
            if extension.language == "c++":
                extension.extra_compile_args += core_compile
                extension.extra_link_args += core_link
        super().build_extensions()

    def switch_to_clang_cl(self) -> str:
        """MSVC has no vector extensions. Returns the library that tells the CPU's features."""
        clang_cl = shutil.which("clang-cl")
        if clang_cl is None:
            raise PlatformError("On Windows, shiftmatch needs LLVM's clang-cl on the path.")
        self.compiler.initialize()
        self.compiler.cc = clang_cl
        ask = [clang_cl, "/clang:--rtlib=compiler-rt", "/clang:-print-libgcc-file-name"]
        return subprocess.check_output(ask, text=True).strip()

    def openmp_flags(self) -> tuple[list[str], list[str]]:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(OPENMP_PROBE)
            for compiling, linking in OPENMP_FLAGS:
                try:
                    objects = self.compiler.compile([str(source)], folder, extra_postargs=compiling)
                    self.compiler.link_executable(objects, "probe", folder, extra_postargs=linking)
                except (CompileError, LinkError):
                    continue
                return compiling, linking
        print("warning: no OpenMP; shiftmatch will use one thread", file=sys.stderr)
        return [], []


core = Pybind11Extension(
    "shiftmatch._core",
    sorted(glob("csrc/**/*.cpp", recursive=True)),
    depends=sorted(glob("csrc/**/*.hpp", recursive=True)),
    include_dirs=["csrc"],
    cxx_std=17,
)
sweep = Extension("shiftmatch.svm._dual_sweep", ["src/shiftmatch/svm/_dual_sweep.pyx"])

with ParallelCompile("SHIFTMATCH_BUILD_JOBS"):
    setup(ext_modules=[core, *cythonize([sweep])], cmdclass={"build_ext": BuildExtensions})
