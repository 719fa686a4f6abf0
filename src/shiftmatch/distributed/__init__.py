"""Kernel passes on the workers of a Dask cluster. Needs the ``dask`` extra."""

from shiftmatch.kernels.cluster.client import Traffic, on_cluster

__all__ = ["Traffic", "on_cluster"]
