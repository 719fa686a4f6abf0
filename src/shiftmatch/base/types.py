"""Type aliases shared by the whole package."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A checked 2-D float32 or float64 matrix: an ndarray or a SciPy CSR matrix. SciPy ships no types.
Rows: TypeAlias = Any
# What a caller may pass as rows: an array, a list of lists, a sparse matrix or a data frame.
RowsLike: TypeAlias = Any
# The caller's rows with only their shape checked: an ndarray, a CSR matrix or a data frame, or a
# 1-D array or series of documents.
Given: TypeAlias = Any
Seed: TypeAlias = int | np.random.RandomState | None
