"""The timed cases, defined once for the side-by-side script, for asv and for the smoke test.

asv imports this folder as a package of its own, so imports within it are relative.
"""

from . import (
    adaptation,
    adapted,
    distributions,
    files,
    kernel_passes,
    kernel_svm,
    large,
    linear_svm,
    single_methods,
    tables,
)
from .case import TwoThreads

CASES = {
    case.name: case
    for case in [
        *tables.CASES,
        *kernel_passes.CASES,
        *kernel_svm.CASES,
        *linear_svm.CASES,
        *adaptation.CASES,
        *adapted.CASES,
        *single_methods.CASES,
        *large.CASES,
        *distributions.CASES,
        *files.CASES,
        TwoThreads(kernel_passes.GaussianSum(), target=1.8),
        TwoThreads(kernel_passes.MMDGradient(), target=1.8),
        TwoThreads(adaptation.LargeFit(), target=1.6),
    ]
}
