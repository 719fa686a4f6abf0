"""``shiftmatch adapt``: aim a model at a new target, without its sources."""

from pathlib import Path
from typing import Annotated

import typer

from shiftmatch.cli import options, terminal
from shiftmatch.tables.options import ReadOptions


@options.with_options(read=options.read_options)
def adapt(
    model: Annotated[Path, typer.Argument(help="From shiftmatch fit, or from shiftmatch.save.")],
    data: Annotated[str, typer.Argument(help="Rows of the new target. No label is read.")],
    *,
    output: Annotated[
        Path, typer.Option("--model", metavar="FILE", help="Save the new model here.")
    ],
    trust: options.Trust = None,
    read: ReadOptions,
) -> None:
    """Aim a model at a new target, without its sources.

    \b
    Example:
      shiftmatch adapt churn.model march.csv --model march.model
    """
    from shiftmatch.storage.file import load, save
    from shiftmatch.tables.io.outputs import check_outputs
    from shiftmatch.tables.io.reading import split_part
    from shiftmatch.workflow.model import TableModel
    from shiftmatch.workflow.run import votes_by_kind

    if output == Path("-"):
        raise typer.BadParameter("name the file for the new model", param_hint="--model")
    check_outputs([output], [model, split_part(data)[0]])
    loaded = TableModel.around(load(model, trusted=trust or ()))
    if not hasattr(loaded, "adapt"):
        raise ValueError(
            "Only a model of the method auto, an AdaptedClassifier or an AdaptedRegressor can be "
            f"adapted without its sources; this is a {type(loaded.estimator_).__name__}."
        )
    with terminal.noting() as notes, terminal.working("Adapting"):
        aimed = loaded.adapted_to(data, read, notes)
    save(aimed.estimator_ if aimed.encoder_ is None else aimed, output)
    votes = votes_by_kind({"members": aimed.estimator_.members_})
    terminal.say(f"The vote: {', '.join(f'{kind} {share:.0%}' for kind, share in votes)}.")
    terminal.say(f"Wrote {output}.")
