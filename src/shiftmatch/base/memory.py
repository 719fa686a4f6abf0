"""How much memory this process may use."""

import os
from pathlib import Path

import numpy as np


def machine_memory() -> float:
    """Return the bytes of physical memory or the container's limit, where the system tells them."""
    limits = [np.inf]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (text := container.read_text().strip()).isdigit():
        limits.append(int(text))
    return min(limits)
