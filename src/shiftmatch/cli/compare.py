"""``shiftmatch compare``: is there a shift, how large, and in which columns?"""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shiftmatch.cli import options, terminal
from shiftmatch.tables.options import FeatureOptions, Notes, ReadOptions, listed, quoted

if TYPE_CHECKING:
    from shiftmatch.tables.compare.batches import Batch
    from shiftmatch.tables.compare.column_shifts import ColumnShift
    from shiftmatch.tables.compare.comparison import Shift

_SHOWN_COLUMNS, _SHOWN_PER_BATCH = 15, 3


@options.with_options(features=options.feature_options, read=options.read_options)
def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="A table.")],
    second: Annotated[
        str | None, typer.Argument(metavar="B", help="Another, with the same columns.")
    ] = None,
    *,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The label column, which is left out.")
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Hold each batch of B against A; or, without B, each of A against its first.",
        ),
    ] = None,
    every: Annotated[options.Period | None, typer.Option(help="Group the dates of --by.")] = None,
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
    min_shift: Annotated[
        float,
        typer.Option(
            min=0, max=1, metavar="SIZE", help="Do not fail on a shift smaller than this."
        ),
    ] = 0,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    features: FeatureOptions,
    read: ReadOptions,
) -> None:
    """Test if two tables differ, how much, and in which columns.

    \b
    Example:
      shiftmatch compare old.csv new.csv --label outcome
      shiftmatch compare old.csv new.csv --by signed_up --fail-on-shift --min-shift 0.2
    """
    from shiftmatch.tables.compare.comparison import measure_shift
    from shiftmatch.tables.inputs import load_inputs

    if by is None and (second is None or every):
        raise typer.BadParameter("--every needs --by" if second else "give B, or --by")
    files = [first] if second is None else [first, second]
    read, features = replace(read, label=label), replace(features, comparing=True)

    def facts_of(shift: "Shift", columns: list["ColumnShift"]) -> dict[str, Any]:
        differs = shift.pvalue <= level
        verdicts = {"shift": differs, "large": differs and shift.size >= min_shift}
        return verdicts | asdict(shift) | {"columns": [*map(asdict, columns)]}

    facts: dict[str, Any] = {"level": level, "min_shift": min_shift}
    with terminal.noting() as notes, terminal.working("Comparing"):
        if by is None:
            inputs = load_inputs(files, read, features, notes)
            shift, columns = measure_shift(inputs, max_rows, seed, notes)
            facts |= {"rows": [len(table) for table in inputs.tables]} | facts_of(shift, columns)
        else:
            about, batches = _batches(files, by, every, read, features, max_rows, seed, notes)
            each = [
                {"batch": b.name, "rows": b.rows} | facts_of(b.shift, b.columns) for b in batches
            ]
            facts |= {key: any(batch[key] for batch in each) for key in ("shift", "large")}
            facts |= about | {"batches": each}
    if as_json:
        terminal.say_json(facts | {"notes": notes.sentences()})
    elif by is None:
        _explain(shift, columns, level, min_shift)
    else:
        _explain_batches(facts)
    if facts["large"] and fail_on_shift:
        raise typer.Exit(terminal.EXIT_SHIFT_FOUND)


def _batches(
    files: list[str],
    by: str,
    every: options.Period | None,
    read: ReadOptions,
    features: FeatureOptions,
    limit: int | None,
    seed: int,
    notes: Notes,
) -> tuple[dict[str, Any], list["Batch"]]:
    from shiftmatch.tables.compare.batches import compare_batches, cut
    from shiftmatch.tables.inputs import encode_tables
    from shiftmatch.tables.matching import read_tables

    *others, table = read_tables(files, files, read, features, notes)
    by = table.resolve(by, "--by")
    batches, left_out = cut(table, by, every and every.value, notes)
    if len(batches) < 2 - len(others):
        raise ValueError(f"{table.origin} has too few batches in {quoted(by)} to compare.")
    name = files[0] if others else next(iter(batches))
    reference = others[0] if others else batches.pop(name)
    reference = reference.without([reference.own_name(n) for n in left_out if n in reference])
    # Notes on the whole files, in place of some for each batch.
    encode_tables([reference] * len(others) + [table.without(left_out)], read, features, notes)
    found = compare_batches(reference, batches, read, features, limit, seed, notes)
    return {"by": by, "reference": name, "reference_rows": len(reference)}, found


def _explain(shift: "Shift", columns: list["ColumnShift"], level: float, least: float) -> None:
    verdict = "There is a shift" if shift.pvalue <= level else "No shift was found"
    pvalue = "< 0.001" if shift.pvalue < 0.001 else f"= {shift.pvalue:.3f}"
    terminal.say(f"{verdict} (p {pvalue}, squared MMD {shift.mmd2:.3g}).")
    terminal.say(
        f"Its size, zeta, is {shift.distance:.2f} +/- {shift.distance_error:.2f}. At 0 a "
        "linear classifier cannot tell the files\napart once gaps are filled, and at 1 it "
        "always can."
    )
    if least and shift.pvalue <= level:
        side = "under" if shift.size < least else "at least"
        terminal.say(
            f"The larger of zeta and the columns' differences, {shift.size:.2f}, is {side} "
            "--min-shift."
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


def _explain_batches(facts: dict[str, Any]) -> None:
    batches, least = facts["batches"], facts["min_shift"]
    terminal.say(
        f"{sum(batch['large'] for batch in batches):,} of {len(batches):,} batches differ from "
        f"{facts['reference']} ({facts['reference_rows']:,} rows)"
        f"{f' by at least {least:g}' if least else ''}, and are marked *.\n"
    )
    terminal.say_table(
        ["", facts["by"], "rows", "size", "p", "columns that differ most"],
        (
            [
                "*" * batch["large"],
                batch["batch"],
                f"{batch['rows']:,}",
                f"{batch['size']:.2f}",
                "<0.001" if batch["pvalue"] < 0.001 else f"{batch['pvalue']:.3f}",
                listed(
                    (
                        c["name"]
                        for c in batch["columns"]
                        if batch["shift"] and c["pvalue"] <= facts["level"]
                    ),
                    _SHOWN_PER_BATCH,
                ),
            ]
            for batch in batches
        ),
        "llrrrl",
    )
