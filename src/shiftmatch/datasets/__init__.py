"""Public benchmarks with their protocols, and generated problems that need no download."""

from shiftmatch.datasets.benchmarks import NAMES, load_task, load_tasks, task_names
from shiftmatch.datasets.generated import SCANNER_CHANGE, load_scanned_digits, make_shifted
from shiftmatch.datasets.sentiment import load_sentiment
from shiftmatch.datasets.task import Domain, Task

__all__ = [
    "NAMES",
    "SCANNER_CHANGE",
    "Domain",
    "Task",
    "load_scanned_digits",
    "load_sentiment",
    "load_task",
    "load_tasks",
    "make_shifted",
    "task_names",
]
