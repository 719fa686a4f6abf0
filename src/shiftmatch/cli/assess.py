"""``shiftmatch assess``: how good is a model on a file, and did adapting help?"""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shiftmatch.cli import options, terminal
from shiftmatch.tables.options import Notes, ReadOptions

if TYPE_CHECKING:
    from shiftmatch.assessment.data import LabelledRows
    from shiftmatch.base.types import Array
    from shiftmatch.workflow.model import TableModel


class Metric(StrEnum):
    ACCURACY = "accuracy"
    BALANCED_ACCURACY = "balanced_accuracy"
    AUC = "auc"
    F1 = "f1"
    LOG_LOSS = "log_loss"
    RMSE = "rmse"
    MAE = "mae"


@options.with_options(read=options.read_options)
def assess(
    model: Annotated[Path, typer.Argument(help="From shiftmatch fit, or from shiftmatch.save.")],
    data: Annotated[str, typer.Argument(help="Target rows, with labels for all, some or none.")],
    *,
    target_labels: options.TargetLabels = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The label column, if not the model's.")
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Labelled source rows that the model has not learnt from, in place of its own.",
        ),
    ] = None,
    metric: Annotated[
        Metric,
        typer.Option(
            metavar="NAME",
            help=f"For the verdict: {', '.join(Metric)}. A quantity's default is rmse.",
        ),
    ] = Metric.ACCURACY,
    positive: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class whose F1 is given.")
    ] = None,
    relabel: options.Relabel = None,
    trust: options.Trust = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    read: ReadOptions,
) -> None:
    """Estimate a model's accuracy on a file, and if adapting helped.

    Without labels the figures are an opinion. With the labels of some random rows, they have a
    confidence interval. Rows that the model learnt from are not scored.

    \b
    Example:
      shiftmatch assess churn.model new.csv
    """
    from shiftmatch.assessment.result import as_facts
    from shiftmatch.storage.file import load
    from shiftmatch.workflow.assess import assess_rows, has_label
    from shiftmatch.workflow.model import TableModel

    renamed, read = options.renamed_labels(relabel), replace(read, label=label)
    loaded, held_out = TableModel.around(load(model, trusted=trust or ())), None
    if (source or target_labels) and not (label or loaded.label_):
        raise ValueError("A model from Python does not know its label column. Pass --label.")
    with terminal.noting() as notes, terminal.working("Assessing"):
        if source:
            rows, _ = _examples(loaded, source, [], read, renamed, notes, in_source=True)
            if (held_out := rows.at(has_label(rows.y))) is None:
                raise ValueError(f"{source} is given as a source, but has no labels.")
        rows, ids = _examples(loaded, data, target_labels or [], read, renamed, notes)
        found = assess_rows(
            loaded,
            *rows,
            seed,
            metric=metric.value,
            source=held_out,
            positive=positive,
            target_ids=ids,
        ).found
    if as_json:
        terminal.say_json(as_facts(found) | {"notes": [*notes.sentences(), *found.notes]})
    else:
        terminal.say(str(found))


def _examples(
    model: "TableModel",
    file: str,
    answers: list[str],
    read: ReadOptions,
    renamed: dict[str, str],
    notes: Notes,
    in_source: bool = False,
) -> "tuple[LabelledRows, Array | None]":
    """Return a file's rows for the estimator, with "" or NaN for no label, and their targets."""
    import numpy as np

    from shiftmatch.assessment.data import LabelledRows
    from shiftmatch.tables.asked import MARKER, read_answers, with_answers
    from shiftmatch.tables.labels import match_classes, read_quantities

    table, label = model.read_whole(file, read, notes), model.label_ or ""
    label = read.label or table.label or label
    if read.label and not answers:
        label = table.resolve(read.label, "--label")
    for filled in read_answers(
        answers,
        replace(
            read,
            missing=(*model.missing_, *read.missing),
            not_missing=(*model.not_missing_, *read.not_missing),
        ),
        notes,
    ):
        table = with_answers(table, filled, label, notes)
    classes = list(map(str, model.classes_.tolist()))
    if not label or label not in table:
        labels = np.full(len(table), "" if classes else np.nan)
    else:
        labels = (
            match_classes(table, label, classes, renamed)
            if classes
            else read_quantities([table], label, notes)[0]
        )
        table = replace(table.without([table.own_name(label), MARKER]), label=None, named=True)
    (chunk,) = model.chunks(table, read, notes, in_source)
    return LabelledRows(model.as_input(*chunk), labels), None if in_source else model.target_ids(
        table, notes
    )
