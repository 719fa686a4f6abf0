"""``shiftmatch reproduce``: the comparison of Cao, Long and Wang (2018), beside their figures."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from shiftmatch.cli import options, terminal


def reproduce(
    benchmarks: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[BENCHMARK]...",
            help="reuters (the default), surf, inception_resnet, decaf6, decaf7, or another name "
            "in shiftmatch.datasets.",
            show_default=False,
        ),
    ] = None,
    columns: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,...",
            help="Only these of SVM, KMM, TCA, TJM, LSSA, DMM_A, DMM_2, DMM, neighbours, ceiling "
            "and default.",
        ),
    ] = None,
    tasks: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help="Only these tasks, such as 'orgs->people'."),
    ] = None,
    results: Annotated[
        Path, typer.Option(dir_okay=False, help="Keeps each finished cell, to resume from.")
    ] = Path("reproduction.jsonl"),
    restart: Annotated[
        bool, typer.Option("--restart", help="Compute the chosen cells again.")
    ] = False,
    figures: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Also draw the paper's figures into this folder."),
    ] = None,
    data_home: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Folder of benchmark data. Default: SHIFTMATCH_DATA."),
    ] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Rerun the comparison of Cao, Long and Wang (2018), and print it beside their tables.

    Settings come from cross-validation on the source. "neighbours" chooses DMM's by agreement
    between target neighbours, and "default" is DMM() as it comes. "ceiling" chooses by the target's
    labels, so it is no method. After an interruption, the same command carries on where it stopped.

    \b
    Example:
      shiftmatch reproduce reuters surf --columns SVM,TCA,DMM --figures figures
    """
    from shiftmatch import datasets
    from shiftmatch.plots.axes import pyplot
    from shiftmatch.reproduce.columns import COLUMNS
    from shiftmatch.reproduce.journal import Journal
    from shiftmatch.reproduce.run import run_cells, summarize

    names = _choose(",".join(benchmarks or ["reuters"]), datasets.NAMES, "BENCHMARK")
    chosen_columns = _choose(columns, COLUMNS, "--columns")
    known = {name: datasets.task_names(name) for name in names}
    wanted = _choose(tasks, dict.fromkeys(t for each in known.values() for t in each), "--tasks")
    chosen = {name: [task for task in known[name] if task in wanted] for name in names}
    if empty := [name for name in names if not chosen[name]]:
        raise typer.BadParameter(f"none is a task of {empty[0]}", param_hint="--tasks")
    if figures is not None:  # Fail now, not after the tables.
        pyplot()
        figures.mkdir(parents=True, exist_ok=True)

    journal = Journal(results)
    with _progress(sum(map(len, chosen.values())) * len(chosen_columns)) as announce:
        settings: dict[str, Any] = {"seed": seed, "data_home": data_home}
        cells = run_cells(chosen, chosen_columns, journal, announce, restart=restart, **settings)
    tables = summarize(cells)
    for cell in cells:
        where = f"{cell.benchmark} {cell.task} {cell.column}"
        terminal.tell("Warning", (f"{where}: {warning}" for warning in cell.warnings))
    if as_json:
        terminal.say_json({"seed": seed, "benchmarks": tables})
    else:
        for name, table in tables.items():
            _print_table(name, table, chosen_columns)
    if figures is not None:
        from shiftmatch.reproduce.figures import write_figures

        for name in names:
            with terminal.working(f"Drawing {name}"):
                paths = list(write_figures(name, chosen[name], figures, **settings))
            terminal.tell("Wrote", map(str, paths))


def _choose(given: str | None, known: Collection[str], hint: str) -> list[str]:
    """Return the names in a comma-separated list, in their usual order and spelling."""
    if given is None:
        return list(known)
    wanted = {name.strip().lower() for name in given.split(",")}
    if unknown := wanted - {name.lower() for name in known}:
        raise typer.BadParameter(f"{min(unknown)!r} is not in {', '.join(known)}", param_hint=hint)
    return [name for name in known if name.lower() in wanted]


@contextmanager
def _progress(total: int) -> Iterator[Callable[[int, str], None]]:
    """Give a function of the cells done and the next one's name: a bar, or lines for a log."""
    if not sys.stderr.isatty():
        yield lambda done, cell: terminal.tell(f"{done + 1}/{total}", [cell])
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("", total=total)
        yield lambda done, cell: progress.update(bar, completed=done, description=cell)


def _print_table(name: str, table: dict[str, dict[str, Any]], columns: list[str]) -> None:
    rows = []
    for task, row in table.items():
        cells = [row[column] for column in columns]
        rows.append([task, *(f"{cell['accuracy']:.1f}" for cell in cells)])
        if any(cell["published"] for cell in cells):
            rows.append(["  paper", *(str(cell["published"] or "") for cell in cells)])
        rows.append(["  seconds", *(f"{cell['seconds']:.1f}" for cell in cells)])
    terminal.say(f"{name}: target accuracy in percent; seconds include the search\n")
    terminal.say_table(["task", *columns], rows, "l" + "r" * len(columns))
    if "ceiling" in columns:
        terminal.say("\nThe ceiling chooses its settings by the target's labels. No method can.")
    terminal.say()
