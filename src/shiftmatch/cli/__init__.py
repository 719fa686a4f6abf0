"""The ``shiftmatch`` command.

Each command imports NumPy and scikit-learn inside its function, so that help comes at once.
"""

from typing import Annotated

import typer

from shiftmatch import __version__
from shiftmatch.cli import (
    adapt,
    assess,
    compare,
    demo,
    figures,
    fit,
    info,
    plan,
    predict,
    reproduce,
)
from shiftmatch.cli.terminal import guarded

app = typer.Typer(
    name="shiftmatch",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # importing Rich would double the time that help takes
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"shiftmatch {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Train on labelled rows from one place, and predict in another.

    \b
    Example:
      shiftmatch fit old.csv --target new.csv --label outcome --model churn.model

    Exit codes: 0 done; 1 a file or its data is at fault; 2 the command line is; 3 a shift was
    found with compare --fail-on-shift; 130 interrupted.
    """


for _command in (
    fit.fit,
    predict.predict,
    adapt.adapt,
    assess.assess,
    compare.compare,
    plan.plan,
    demo.demo,
    info.info,
    reproduce.reproduce,
    figures.figures,
):
    app.command()(guarded(_command))


def main() -> None:
    app(prog_name="shiftmatch")
