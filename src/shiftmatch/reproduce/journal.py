"""The results file: one line of JSON for each finished cell, so that a run can resume."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from shiftmatch import __version__

_HEADER = b'{"format": "shiftmatch reproduction", "revision": 1}\n'


@dataclass(frozen=True)
class Cell:
    """One column's result on one task."""

    benchmark: str
    task: str
    column: str
    seed: int
    accuracy: float  # on the target, in percent
    seconds: float  # of the search, the fit and the prediction
    settings: dict[str, Any]  # what source cross-validation chose
    warnings: list[str]
    version: str = __version__

    def __post_init__(self) -> None:
        if not (0 <= self.accuracy <= 100 and self.seconds >= 0):
            raise ValueError("accuracy or seconds is out of range")


class Journal:
    """Appends cells to a file, and finds those that this version of shiftmatch has finished."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._cells: dict[tuple[str, str, str, int], Cell] = {}
        if not path.exists() or (path.is_file() and path.stat().st_size == 0):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_HEADER)
        with path.open("rb+") as file:
            if file.read(len(_HEADER)) != _HEADER:
                raise ValueError(
                    f"{path} is not a results file of shiftmatch reproduce. Name another file."
                )
            *lines, unfinished = file.read().split(b"\n")
            for number, line in enumerate(lines, start=2):
                try:
                    self._remember(Cell(**json.loads(line)))
                except (TypeError, ValueError) as error:
                    raise ValueError(f"Line {number} of {path} is damaged; delete it.") from error
            # An interruption can leave half a line, which the next cell must not continue.
            file.truncate(file.tell() - len(unfinished))

    def find(self, benchmark: str, task: str, column: str, seed: int) -> Cell | None:
        """Return the latest such cell, if there is one."""
        return self._cells.get((benchmark, task, column, seed))

    def add(self, cell: Cell) -> None:
        """Write a cell at once."""
        with self._path.open("ab") as file:
            file.write(json.dumps(asdict(cell)).encode() + b"\n")
        self._remember(cell)

    def _remember(self, cell: Cell) -> None:
        if cell.version == __version__:
            self._cells[cell.benchmark, cell.task, cell.column, cell.seed] = cell
