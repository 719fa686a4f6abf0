"""``shiftmatch assess``: how good is a model on a file, and did adapting help?"""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from shiftmatch.cli import options, terminal
from shiftmatch.tables.options import ReadOptions


class Metric(StrEnum):
    ACCURACY = "accuracy"
    BALANCED_ACCURACY = "balanced_accuracy"
    AUC = "auc"
    PRECISION = "precision"
    RECALL = "recall"
    F1 = "f1"
    AVERAGE_PRECISION = "average_precision"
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
        Metric | None,
        typer.Option(
            metavar="NAME",
            help=f"For the verdict: {', '.join(Metric)}. By default accuracy or rmse, or with a "
            "rare class average_precision.",
        ),
    ] = None,
    positive: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="The class whose precision, recall and F1 are given."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Assess each batch: names or dates.")
    ] = None,
    every: Annotated[options.Period | None, typer.Option(help="Group the dates of --by.")] = None,
    group: options.Group = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the result as an HTML page.")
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
      shiftmatch assess churn.model log.csv --by day --every month --report months.html
    """
    from shiftmatch.assessment.page import assessment_page, batches_page
    from shiftmatch.assessment.result import Assessment, BatchAssessments, as_facts
    from shiftmatch.storage.file import load
    from shiftmatch.tables.io.outputs import check_outputs, write_text
    from shiftmatch.tables.io.reading import split_part
    from shiftmatch.workflow.assess import assessor_of, has_label, spans_of
    from shiftmatch.workflow.assessed_file import encoded_rows, file_batches, read_assessed
    from shiftmatch.workflow.model import TableModel

    if every and by is None:
        raise typer.BadParameter("--every needs --by")
    if report == Path("-"):
        raise typer.BadParameter("name the file for the report", param_hint="--report")
    answers = target_labels or []
    files = [data, *answers, *filter(None, [source])]
    check_outputs([report], [model, *(split_part(file)[0] for file in files)])
    renamed, read = options.renamed_labels(relabel), replace(read, label=label)
    loaded, held_out = TableModel.around(load(model, trusted=trust or ())), None
    if (source or answers) and not (label or loaded.label_):
        raise ValueError("A model from Python does not know its label column. Pass --label.")
    with terminal.noting() as notes, terminal.working("Assessing"):
        if source:
            table, column = read_assessed(loaded, source, [], read, notes, group or "")
            own = group if group and group in table else None
            rows = encoded_rows(
                loaded, table, column, read, renamed, notes, group=own, in_source=True
            )
            if (held_out := rows.at(has_label(rows.y))) is None:
                raise ValueError(f"{source} is given as a source, but has no labels.")
        table, column = read_assessed(loaded, data, answers, read, notes, group or "", by or "")
        batches = (
            None if by is None else file_batches(table, by, every and every.value, read, notes)
        )
        rows = encoded_rows(
            loaded, table, column, read, renamed, notes, group=group, by=batches and batches.by
        )
        ids, codes = loaded.target_ids(table, notes), batches and batches.codes
        assessor = replace(
            assessor_of(loaded, rows, seed, source=held_out, target_ids=ids, batches=codes),
            metric=metric and metric.value,
            given_positive=positive,
            spans=spans_of(loaded, rows.X, batches.restating if batches else []),
        )
        found: Assessment | BatchAssessments
        if batches is None:
            found = assessor.whole(len(table))
            page = report and assessment_page(found, file=data)
        else:
            found = assessor.by_batch(batches)
            page = report and batches_page(found, file=data)
    if report and page:
        write_text(page, report)
    if as_json:
        terminal.say_json(as_facts(found) | {"notes": [*notes.sentences(), *found.notes]})
    else:
        terminal.say(str(found) + f"\nWrote {report}." * bool(report))
