"""Rows in the partitions of a Dask collection. Dask is imported only once one has been given."""
