"""``shiftmatch compare``: is there a shift, how large, and in which columns?"""

from dataclasses import asdict, replace
from typing import Annotated

import typer

from shiftmatch.cli import options, terminal
from shiftmatch.tables.options import FeatureOptions, ReadOptions

_SHOWN_COLUMNS = 15


@options.with_options(features=options.feature_options, read=options.read_options)
def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="A table.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another, with the same columns.")],
    *,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The label column, which is left out.")
    ] = None,
    level: Annotated[
        float, typer.Option(min=0.001, max=0.5, help="The accepted rate of false alarms.")
    ] = 0.05,
    max_rows: Annotated[
        int | None,
        typer.Option(min=2, metavar="N", help="Test a sample of so many rows of each file."),
    ] = None,
    fail_on_shift: Annotated[
        bool, typer.Option("--fail-on-shift", help="Exit with code 3 if there is a shift.")
    ] = False,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    features: FeatureOptions,
    read: ReadOptions,
) -> None:
    """Test if two tables differ, how much, and in which columns.

    \b
    Example:
      shiftmatch compare old.csv new.csv --label outcome
    """
    from shiftmatch.tables.comparison import measure_shift
    from shiftmatch.tables.inputs import load_inputs

    read, features = replace(read, label=label), replace(features, comparing=True)
    with terminal.noting() as notes, terminal.working("Comparing"):
        inputs = load_inputs([first, second], read, features, notes)
        shift, columns = measure_shift(inputs, max_rows, seed, notes)

    shifted = shift.pvalue <= level
    if as_json:
        rows = [len(table) for table in inputs.tables]
        facts = {"shift": shifted, "level": level, "rows": rows, **asdict(shift)}
        terminal.say_json(facts | {"columns": [*map(asdict, columns)], "notes": notes.sentences()})
    else:
        verdict = "There is a shift" if shifted else "No shift was found"
        pvalue = "< 0.001" if shift.pvalue < 0.001 else f"= {shift.pvalue:.3f}"
        terminal.say(f"{verdict} (p {pvalue}, squared MMD {shift.mmd2:.3g}).")
        terminal.say(
            f"Its size, zeta, is {shift.distance:.2f} +/- {shift.distance_error:.2f}. At 0 a "
            "linear classifier cannot tell the files\napart once gaps are filled, and at 1 it "
            "always can."
        )
        n_differing = sum(column.pvalue <= level for column in columns)
        terminal.say(f"{n_differing:,} of {len(columns):,} columns differ (marked *).\n")
        terminal.say_table(
            ["", "column", "difference", "p", "from A to B"],
            (
                ["*" * (c.pvalue <= level), c.name, f"{c.size:.2f}", c.pvalue_text(), c.change]
                for c in columns[:_SHOWN_COLUMNS]
            ),
            "llrrl",
        )
        if len(columns) > _SHOWN_COLUMNS:
            terminal.say("--json lists every column.")
    if shifted and fail_on_shift:
        raise typer.Exit(terminal.EXIT_SHIFT_FOUND)
