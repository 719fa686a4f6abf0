"""Plots, with matplotlib: ``pip install 'shiftmatch[plots]'``. Each takes and returns ``ax``."""
