"""A file that ``shiftmatch assess`` is given: its rows, labels, groups and batches."""

from dataclasses import replace

import numpy as np

from shiftmatch.assessment.data import LabelledRows
from shiftmatch.tables.asked import MARKER, read_answers, with_answers
from shiftmatch.tables.batch_rows import BatchRows
from shiftmatch.tables.labels import match_classes, read_quantities
from shiftmatch.tables.notation import with_own_notations
from shiftmatch.tables.options import Notes, ReadOptions
from shiftmatch.tables.table import Table
from shiftmatch.workflow.model import TableModel
from shiftmatch.workflow.row_domains import groups_of


def read_assessed(
    model: TableModel, file: str, answers: list[str], read: ReadOptions, notes: Notes, *also: str
) -> tuple[Table, str]:
    """Return the table with any answers filled in, and its label. It needs the columns ``also``."""
    table = model.read_whole(file, read, notes, also)
    label = read.label or table.label or model.label_ or ""
    if read.label and not answers:
        label = table.resolve(read.label, "--label")
    gaps = (*model.missing_, *read.missing), (*model.not_missing_, *read.not_missing)
    for filled in read_answers(answers, replace(read, missing=gaps[0], not_missing=gaps[1]), notes):
        table = with_answers(table, filled, label, notes)
    return table, label


def encoded_rows(
    model: TableModel,
    table: Table,
    label: str,
    read: ReadOptions,
    renamed: dict[str, str],
    notes: Notes,
    *,
    group: str | None = None,
    by: str | None = None,
    in_source: bool = False,
) -> LabelledRows:
    """Return the rows for the estimator, with "" or NaN for no label."""
    classes = list(map(str, model.classes_.tolist()))
    labels = np.full(len(table), "" if classes else np.nan)
    if label and label in table:
        labels = (
            match_classes(table, label, classes, renamed)
            if classes
            else read_quantities([table], label, notes)[0]
        )
        table = replace(table.without([table.own_name(label), MARKER]), label=None, named=True)
    group = group and table.resolve(group, "--group")
    groups = groups_of([table], model.encoder_.kinds_ if model.encoder_ else {}, group)
    extra = [name for name in (group, by) if name and name not in model.layout_ and model.layout_]
    (chunk,) = model.chunks(table.without(extra), read, notes, in_source)
    return LabelledRows(model.as_input(*chunk), labels, groups)


def file_batches(
    table: Table, by: str, every: str | None, read: ReadOptions, notes: Notes
) -> BatchRows:
    by = table.resolve(by, "--by")
    (table,) = with_own_notations([table], [by], read.decimal)
    return BatchRows.of(table, by, every, notes)
