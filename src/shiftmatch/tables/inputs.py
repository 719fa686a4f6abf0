"""Several files as one problem: read, matched up and encoded."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shiftmatch.base.types import Array, Rows
from shiftmatch.tables.asked import MARKER, read_answers, with_answers
from shiftmatch.tables.encoder import TableEncoder, encoder_for
from shiftmatch.tables.io.reading import read_any
from shiftmatch.tables.matching import Reader, match_tables, read_tables
from shiftmatch.tables.options import FeatureOptions, Notes, ReadOptions
from shiftmatch.tables.table import Table


@dataclass(frozen=True)
class Inputs:
    """The sources and then the target, as read and as encoded."""

    tables: list[Table]
    rows: list[Rows]
    encoder: TableEncoder
    layout: list[str]  # the columns in the order that a file without a header must have
    label: str | None

    def domain_ids(self) -> Array:
        """Return each row's domain: 1, 2, ... for the sources, and -1 for the target."""
        return np.repeat([*range(1, len(self.tables)), -1], list(map(len, self.tables)))


def load_inputs(
    files: Sequence[str],
    read: ReadOptions,
    features: FeatureOptions,
    notes: Notes,
    *,
    needs_label: bool = False,
    answers: Sequence[str] = (),
    reader: Reader = read_any,
) -> Inputs:
    """Read and encode the files. The last is the target, and ``answers`` give it labels.

    A file of answers is also known among the sources.
    """
    *tables, target = read_tables(files, files, read, features, notes, reader)
    sources = [table for table in tables if MARKER not in table or not needs_label]
    if not sources:
        raise ValueError(f"{files[0]} holds target labels. Give a source file as well.")
    inputs = encode_tables([*sources, target], read, features, notes, needs_label=needs_label)
    filled = [table for table in tables if MARKER in table and needs_label]
    for table in [*filled, *read_answers(answers, read, notes)]:
        inputs.tables[-1] = with_answers(inputs.tables[-1], table, inputs.label or "", notes)
    return inputs


def encode_tables(
    tables: list[Table],
    read: ReadOptions,
    features: FeatureOptions,
    notes: Notes,
    *,
    needs_label: bool = False,
) -> Inputs:
    """Match the tables' columns and encode them. The last table is the target."""
    matched = match_tables(tables, read, features, notes, needs_label=needs_label)
    encoder = encoder_for(read, matched.options)
    rows = encoder.fit_tables(matched, [*range(1, len(tables)), -1], notes)
    return Inputs(matched.tables, rows, encoder, matched.layout, matched.label)
