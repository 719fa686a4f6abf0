"""``shiftmatch predict``: apply a model to a file of any length."""

import io
import sys
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from shiftmatch.cli import options, terminal
from shiftmatch.tables.options import ReadOptions


@options.with_options(read=options.read_options)
def predict(
    model: Annotated[Path, typer.Argument(help="From shiftmatch fit, or from shiftmatch.save.")],
    data: Annotated[str, typer.Argument(help="The rows to predict, or - for standard input.")],
    *,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .tsv, .xlsx or .parquet file, in place of CSV on standard output.",
        ),
    ] = None,
    id_column: options.IdColumn = None,
    novelty: Annotated[
        bool,
        typer.Option(
            "--novelty", help="Add how unlike the labelled rows each row is, from 0 to 1."
        ),
    ] = False,
    reasons: Annotated[
        int,
        typer.Option(
            min=0, metavar="N", help="Add the N columns that speak most for each prediction."
        ),
    ] = 0,
    scheduler: options.Scheduler = None,
    trust: options.Trust = None,
    read: ReadOptions,
) -> None:
    """Predict each row of a file, in order, with probabilities.

    \b
    Example:
      shiftmatch predict churn.model new.csv --id customer_id --output predicted.csv
    """
    from shiftmatch.serving.explain import Explainer
    from shiftmatch.storage.file import load
    from shiftmatch.tables.io.large import TableRuns, are_too_large
    from shiftmatch.tables.io.outputs import check_outputs, check_table_name, write_csv, write_table
    from shiftmatch.tables.io.reading import split_part
    from shiftmatch.workflow.cluster import connected
    from shiftmatch.workflow.model import TableModel
    from shiftmatch.workflow.predict import predicted_chunks

    output = None if output == Path("-") else output
    check_outputs([output], [model, split_part(data)[0]])
    check_table_name(output)
    loaded = TableModel.around(load(model, trusted=trust or ()))
    read = replace(read, id_column=id_column)
    if novelty and not hasattr(loaded, "novelty"):
        raise ValueError("This model has no novelty: only the methods auto and dmm give one.")
    explainer = Explainer(loaded) if reasons else None
    runs = TableRuns.of(data)

    with terminal.noting() as notes, connected(scheduler) if scheduler else nullcontext() as client:
        with terminal.working("Predicting", are_too_large([runs])) if output else nullcontext():
            chunks = predicted_chunks(
                loaded,
                data,
                read,
                notes,
                novelty=novelty,
                more_columns=partial(explainer.reasons, count=reasons) if explainer else None,
                n_rows=runs.n_rows if runs else 0,
                client=client,
            )
            if output:
                write_table(chunks, output)
            else:
                if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
                    sys.stdout.reconfigure(encoding="utf-8")  # a CSV must not depend on the locale
                write_csv(chunks, sys.stdout)
        if explainer is not None:
            notes.add(explainer.verdict())
