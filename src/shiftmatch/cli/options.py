"""Options that several commands share, declared once."""

import functools
import inspect
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any

import typer

from shiftmatch.tables.options import FeatureOptions, ReadOptions, kinds_by_name

Json = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Seed = Annotated[
    int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Seed of all random choices.")
]
IdColumn = Annotated[
    str | None,
    typer.Option("--id", metavar="COLUMN", help="Copy this column into the predictions."),
]
Trust = Annotated[
    list[str] | None,
    typer.Option(metavar="TYPE", help="A type of another library that the model may hold."),
]
TargetLabels = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="A file from plan --output, with its labels filled in."),
]
Group = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Rows that belong together, such as a patient's."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on the Dask cluster that has this scheduler."),
]
Relabel = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD,...=NEW", help="Read these labels as that one, in all files."),
]

_DELIMITER_NAMES = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMAL_NAMES = {"point": ".", ".": ".", "comma": ",", ",": ","}


class Period(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"


class Scale(StrEnum):
    POOLED = "pooled"
    PER_DOMAIN = "per-domain"
    NONE = "none"


def _reading(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=f"Reading: {text}", show_default=False, **settings)


def _row_count(text: str) -> Any:
    return _reading(text, min=0, max=10**6, metavar="N")


def _feature(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=f"Columns: {text}", **settings)


def read_options(
    header: Annotated[bool | None, _reading("whether the first row names the columns.")] = None,
    columns: Annotated[str | None, _reading("name the columns.", metavar="A,B,...")] = None,
    delimiter: Annotated[str | None, _reading("what parts the cells.", metavar="CHAR")] = None,
    decimal: Annotated[
        str | None, _reading("the decimal mark, point or comma.", metavar="MARK")
    ] = None,
    encoding: Annotated[
        str | None, _reading("the encoding of non-Unicode text.", metavar="NAME")
    ] = None,
    quotes: Annotated[bool | None, _reading('whether " encloses a cell.')] = None,
    skip_rows: Annotated[int | None, _row_count("rows above the table.")] = None,
    skip_footer: Annotated[int | None, _row_count("rows under the table.")] = None,
    pad_rows: Annotated[bool, _reading("short rows end in empty cells.", "--pad-rows")] = False,
    missing: Annotated[
        list[str] | None, _reading("another text that means no value.", metavar="TEXT")
    ] = None,
    not_missing: Annotated[
        list[str] | None, _reading("a text, such as NA, that is a real value.", metavar="TEXT")
    ] = None,
) -> ReadOptions:
    if delimiter is not None:
        delimiter = _DELIMITER_NAMES.get(delimiter, delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise typer.BadParameter("give one character, tab or space", param_hint="--delimiter")
    if decimal is not None and decimal not in _DECIMAL_NAMES:
        raise typer.BadParameter("give point or comma", param_hint="--decimal")
    return ReadOptions(
        encoding=encoding,
        delimiter=delimiter,
        decimal=_DECIMAL_NAMES.get(decimal or ""),
        quotes=quotes,
        header=header,
        names=tuple(name.strip() for name in columns.split(",")) if columns else (),
        skip_rows=skip_rows,
        skip_footer=skip_footer,
        pad_rows=pad_rows,
        missing=tuple(missing or ()),
        not_missing=tuple(not_missing or ()),
    )


def feature_options(
    ignore: Annotated[list[str] | None, _feature("leave out.", metavar="COLUMNS")] = None,
    numeric: Annotated[list[str] | None, _feature("read as numbers.", metavar="COLUMNS")] = None,
    categorical: Annotated[
        list[str] | None, _feature("read as categories.", metavar="COLUMNS")
    ] = None,
    text: Annotated[list[str] | None, _feature("read as free text.", metavar="COLUMNS")] = None,
    scale: Annotated[
        Scale,
        _feature(
            "standardise numbers over all files, over each on its own (only where their class "
            "shares agree), or not at all."
        ),
    ] = Scale.POOLED,
    unit_rows: Annotated[bool, _feature("then scale rows to length 1.", "--unit-rows")] = False,
    keep_spellings: Annotated[
        bool, _feature("keep values apart that differ in case or spacing.", "--keep-spellings")
    ] = False,
) -> FeatureOptions:
    given = {"ignored": ignore, "numeric": numeric, "categorical": categorical, "text": text}
    try:
        kinds = kinds_by_name({kind: names or () for kind, names in given.items()})
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    return FeatureOptions(kinds, scale.value, unit_rows, keep_spellings)


def renamed_labels(rules: list[str] | None) -> dict[str, str]:
    renamed: dict[str, str] = {}
    for rule in rules or []:
        joined, _, new = (part.strip() for part in rule.rpartition("="))
        olds = [old.strip() for old in joined.split(",")]
        if not new or not all(olds):
            raise typer.BadParameter(f"{rule!r} is not OLD,...=NEW", param_hint="--relabel")
        renamed |= dict.fromkeys(olds, new)
    return renamed


def with_options(**groups: Callable[..., Any]) -> Callable[..., Callable[..., None]]:
    """Replace each named parameter of a command by the options of the function that builds it."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        members = {name: inspect.signature(group).parameters for name, group in groups.items()}

        @functools.wraps(command)
        def run(**given: Any) -> None:
            built = {
                name: group(**{key: given.pop(key) for key in members[name]})
                for name, group in groups.items()
            }
            command(**given, **built)

        own = inspect.signature(command).parameters.values()
        parameters = [p for q in own for p in members.get(q.name, {q.name: q}).values()]
        vars(run)["__signature__"] = inspect.Signature(
            [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
        )
        return run

    return decorate
