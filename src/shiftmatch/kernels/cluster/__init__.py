"""Kernel passes on the workers of a Dask cluster; `shiftmatch.distributed` is the public face."""
