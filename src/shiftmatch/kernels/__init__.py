"""The Gaussian kernel and all that computes it: the C++ core, threads, landmarks and a cluster."""

from shiftmatch.kernels.gaussian import gaussian_matrix as gaussian_matrix
from shiftmatch.kernels.gaussian import gaussian_sum as gaussian_sum
from shiftmatch.kernels.gaussian import instruction_set as instruction_set
from shiftmatch.kernels.gaussian import median_gamma as median_gamma
