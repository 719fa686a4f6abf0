"""``shiftmatch figures``: redraw the figures of Blitzer et al. (2007)."""

from pathlib import Path
from typing import Annotated

import typer


def figures(
    out: Annotated[
        Path, typer.Option("--out", "-o", file_okay=False, help="Folder for the PNG files.")
    ] = Path("figures"),
    only: Annotated[
        list[int] | None,
        typer.Option(min=1, max=3, help="Draw only this figure. May be repeated."),
    ] = None,
    draws: Annotated[
        int, typer.Option(min=1, max=1000, help="Random samples behind each error curve.")
    ] = 10,
    data_home: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Folder of benchmark data. Default: SHIFTMATCH_DATA."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seeds the samples.")] = 0,
) -> None:
    """Redraw the figures of Blitzer and others (2007).

    Figure 1 needs the product reviews.

    \b
    Example:
      shiftmatch figures --only 2 --out figures
    """
    from shiftmatch.datasets import load_sentiment
    from shiftmatch.plots import blitzer
    from shiftmatch.plots.axes import pyplot

    plt = pyplot()
    out.mkdir(parents=True, exist_ok=True)
    # Figure 1 comes last, so that missing data does not cost the other two.
    drawings = {
        2: blitzer.figure2,
        3: lambda: blitzer.figure3(seed),
        1: lambda: blitzer.figure1(load_sentiment(data_home=data_home), draws, seed),
    }
    for number, draw in drawings.items():
        if not only or number in only:
            figure, path = draw(), out / f"blitzer-figure{number}.png"
            figure.savefig(path, dpi=90)
            plt.close(figure)
            typer.echo(f"Wrote {path}")
