"""Several files as one problem: their columns matched up, and their labels in one spelling."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import align_rows
from shiftmatch.tables import cells
from shiftmatch.tables.features.columns import categories_of
from shiftmatch.tables.features.encoder import TableEncoder
from shiftmatch.tables.numbers import read_numbers
from shiftmatch.tables.options import FeatureOptions, Notes, ReadOptions, listed, quoted
from shiftmatch.tables.reading import read_table
from shiftmatch.tables.table import Table

_FEW_CLASSES = 20


@dataclass(frozen=True)
class Inputs:
    """The sources and then the target, as read and as encoded."""

    tables: list[Table]
    rows: list[Rows]
    encoder: TableEncoder
    layout: list[str]  # the columns in the order that a file without a header must have
    label: str | None


def load_inputs(
    files: Sequence[str],
    read: ReadOptions,
    features: FeatureOptions,
    notes: Notes,
    *,
    needs_label: bool = False,
    shared_only: bool = False,
) -> Inputs:
    """Read and encode the files. The last is the target.

    A column that some file lacks is an error or, with ``shared_only``, left out with a note.
    """
    tables: list[Table] = []
    for file in files:
        known = tuple(name for table in tables if table.named for name in table.names)
        tables.append(read_table(file, replace(read, expected=known), notes))
    tables[0] = tables[0].without_empty_end()
    # The first source with a header names the columns; failing that, the target may.
    reference = next((table for table in tables if table.named), tables[0])
    wanted = read.label
    if reference is tables[-1] and len(tables[0].names) > len(reference.names):
        reference = _with_label_added(tables[0], reference, wanted)
    label = reference.label or (reference.resolve(wanted, "--label") if wanted else None)
    if needs_label and label is None:
        raise ValueError(
            f"Say with --label what to predict. The columns of {reference.origin} are "
            f"{listed(reference.names) or 'in a sparse matrix'}."
        )
    tables = [table.named_like(reference.names, label, notes) for table in tables]

    kinds = _chosen_kinds(features.kinds, reference, tables)
    names = [name for name in reference.names if name != label]
    for table in tables:
        if shared_only and (absent := [name for name in names if name not in table]):
            notes.add(f"{reference.origin}: ignored {listed(absent)}, which {table.origin} lacks.")
            names = [name for name in names if name in table]
        if extra := [name for name in table.names if name not in reference]:
            notes.add(f"{table.origin}: ignored {listed(extra)}, which {reference.origin} lacks.")
    encoder = TableEncoder().fit(tables, names, replace(features, kinds=kinds), notes)
    domains = [*range(1, len(tables)), -1]
    rows = [encoder.transform(t, notes, domain) for t, domain in zip(tables, domains, strict=True)]
    return Inputs(tables, align_rows(*rows), encoder, reference.names, label)


def _chosen_kinds(kinds: dict[str, str], reference: Table, tables: list[Table]) -> dict[str, str]:
    """Resolve the user's column names. Several may be joined by commas."""
    chosen = {}
    for given, kind in kinds.items():
        for name in [given] if given in reference else given.split(","):
            if name in reference or not any(name in table for table in tables):
                option = "--ignore" if kind == "ignored" else f"--{kind}"
                chosen[reference.resolve(name, option)] = kind
    return chosen


def _with_label_added(source: Table, target: Table, wanted: str | None) -> Table:
    """Name a source without a header after a target that has all its columns but the label."""
    if len(source.names) != len(target.names) + 1 or not (wanted or source.label):
        return source
    place = source.names.index(source.label or source.resolve(wanted or "", "--label"))
    names = [*target.names[:place], "label", *target.names[place:]]
    return replace(source, names=names, named=True, label="label")


def read_classes(
    tables: Sequence[Table],
    label: str,
    *,
    allow_new: bool,
    renamed: Mapping[str, str] | None = None,
) -> tuple[list[str], list[Array]]:
    """Return the classes as the user spells them, and each row's index into them, or NaN.

    A class that only the last table (the target) has is refused, unless ``allow_new``.
    ``renamed`` maps labels to those that they are to be read as.
    """
    keys = [
        categories_of(table, label) if label in table else np.full(len(table), "", dtype=object)
        for table in tables
    ]
    keys = _rename(keys, renamed, label) if renamed else keys
    spelling = {cells.value_key(new): new for new in (renamed or {}).values()}
    for part in (tables[:-1], tables[-1:]):
        counts = Counter(text for table in part if label in table for text in table.texts(label))
        for text, _ in counts.most_common():
            spelling.setdefault(cells.value_key(text), " ".join(text.split()))
    known = {key for source in keys[:-1] for key in source} - {""}
    new = np.array([key not in known and key != "" for key in keys[-1]])
    order = sorted(known | set(keys[-1][new]), key=_natural_order)
    _check_class_count(order, spelling, sum(np.sum(k != "") for k in keys), tables[0], label)
    if new.any() and not allow_new:
        row = int(new.argmax())
        text = quoted(tables[-1].texts(label)[row])
        raise ValueError(
            f"{tables[-1].place(row, label)}: no source has the label {text}. If it means "
            f"no label, pass --missing {text}; if it is a new class, --new-classes; "
            "if it spells a source's label differently, --relabel."
        )
    codes = {key: float(index) for index, key in enumerate(order)} | {"": np.nan}
    return [spelling[key] for key in order], [np.array([codes[key] for key in k]) for k in keys]


def _rename(keys: list[Array], renamed: Mapping[str, str], label: str) -> list[Array]:
    found = set().union(*keys)
    if absent := [old for old in renamed if cells.value_key(old) not in found]:
        raise ValueError(f"No file has {listed(absent)} in column {quoted(label)} (--relabel).")
    new_keys = {cells.value_key(old): cells.value_key(new) for old, new in renamed.items()}
    return [np.array([new_keys.get(key, key) for key in part], dtype=object) for part in keys]


def read_quantities(tables: Sequence[Table], label: str) -> list[Array]:
    """Return the labels of a regression, with NaN where there is none."""
    return [read_numbers(t, label) if label in t else np.full(len(t), np.nan) for t in tables]


def _natural_order(key: str) -> tuple[float, str]:
    return cells.readings(key).get(".", np.inf), key


def _check_class_count(
    classes: list[str], spelling: dict[str, str], n_rows: int, source: Table, label: str
) -> None:
    where = f"{source.origin}: column {quoted(label)}"
    if len(classes) < 2:
        found = f"only {quoted(spelling[classes[0]])}" if classes else "no labels"
        raise ValueError(f"{where} has {found}, but a classifier needs two classes.")
    if len(classes) > max(_FEW_CLASSES, n_rows / 3):
        raise ValueError(
            f"{where} has {len(classes):,} different values in {n_rows:,} rows, so they are hardly "
            "classes. Check --label, or pass --method alpha-regression to predict a quantity."
        )
