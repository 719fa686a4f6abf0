"""The label column of several files, as classes in one spelling or as quantities."""

from collections.abc import Mapping, Sequence

import numpy as np

from shiftmatch.base.types import Array
from shiftmatch.tables import cells
from shiftmatch.tables.columns import categorical, wild
from shiftmatch.tables.numbers import read_numbers
from shiftmatch.tables.options import Notes, listed, quoted
from shiftmatch.tables.table import Table

FEW_CLASSES = 20


def read_classes(
    tables: Sequence[Table],
    label: str,
    notes: Notes,
    *,
    allow_new: bool,
    exact: bool = False,
    renamed: Mapping[str, str] | None = None,
) -> tuple[list[str], list[Array]]:
    """Return the classes as the user spells them, and each row's index into them, or NaN.

    A class that only the last table (the target) has is refused, unless ``allow_new``.
    ``renamed`` maps labels to those that they are to be read as.
    """
    keys = [
        categorical.categories_of(table, label, exact)
        if label in table
        else np.full(len(table), "", dtype=object)
        for table in tables
    ]
    keys = _rename(keys, renamed, label, exact) if renamed else keys
    spelling = categorical.commonest_spellings(tables[-1:], label, exact)
    spelling |= categorical.commonest_spellings(tables[:-1], label, exact)
    spelling |= {cells.key_function(exact)(new): new for new in (renamed or {}).values()}
    if not exact:
        categorical.note_merged(label, categorical.count_spellings(tables, label), notes)
    known = {key for source in keys[:-1] for key in source} - {""}
    new = np.array([key not in known and key != "" for key in keys[-1]])
    order = sorted(known | set(keys[-1][new]), key=_natural_order)
    _check_class_count(order, spelling, sum(np.sum(k != "") for k in keys), tables[0], label)
    if len(order) > FEW_CLASSES and all(map(cells.readings, order)):
        notes.add(
            f"Column {quoted(label)} has {len(order):,} different numbers, from {order[0]} to "
            f"{order[-1]}, which are taken for as many classes. If it is a count or a quantity, "
            "pass --method auto --task quantity."
        )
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


def _rename(keys: list[Array], renamed: Mapping[str, str], label: str, exact: bool) -> list[Array]:
    found, key_of = set().union(*keys), cells.key_function(exact)
    if absent := [old for old in renamed if key_of(old) not in found]:
        raise ValueError(f"No file has {listed(absent)} in column {quoted(label)} (--relabel).")
    new_keys = {key_of(old): key_of(new) for old, new in renamed.items()}
    return [np.array([new_keys.get(key, key) for key in part], dtype=object) for part in keys]


def read_quantities(tables: Sequence[Table], label: str, notes: Notes) -> list[Array]:
    """Return the labels of a regression, with NaN where there is none."""
    parts = [read_numbers(t, label) if label in t else np.full(len(t), np.nan) for t in tables]
    ends = wild.find_ranges([values[~np.isnan(values)] for values in parts]).tame
    for table, values in zip(tables, parts, strict=True):
        notes.tally(
            f"{table.origin}: in {{rows}}, the label {quoted(label)} is far outside the others, "
            "and is used as it is. If it means no value, pass --missing.",
            table.lines[wild.is_beyond(values, ends)],
        )
    return parts


def _natural_order(key: str) -> tuple[float, str]:
    return cells.readings(key).get(".", np.inf), key


def _check_class_count(
    classes: list[str], spelling: dict[str, str], n_rows: int, source: Table, label: str
) -> None:
    where = f"{source.origin}: column {quoted(label)}"
    if len(classes) < 2:
        found = f"only {quoted(spelling[classes[0]])}" if classes else "no labels"
        raise ValueError(f"{where} has {found}, but a classifier needs two classes.")
    if len(classes) > max(FEW_CLASSES, n_rows / 3):
        raise ValueError(
            f"{where} has {len(classes):,} different values in {n_rows:,} rows, so they are hardly "
            "classes. Check --label. A quantity is predicted by --method auto or alpha-regression."
        )


def match_classes(
    table: Table, label: str, classes: Sequence[str], renamed: Mapping[str, str]
) -> Array:
    """Return each row's label as a model spells it, or as it is if it is new, or else ""."""
    texts, codes = table.spellings(label)
    new_names = {cells.value_key(old): new for old, new in renamed.items()}
    texts = [new_names.get(cells.value_key(text), text) for text in texts]
    exact, loose = ({key(c): c for c in classes} for key in (cells.exact_key, cells.value_key))
    matched = [
        exact.get(cells.exact_key(text)) or loose.setdefault(cells.value_key(text), text)
        for text in texts
    ]
    if matched and not set(matched) & set(classes):
        raise ValueError(
            f"{table.origin} has the labels {listed(matched)}, but the model's classes are "
            f"{listed(classes)}. If they are spelt differently, pass --relabel."
        )
    return np.array([*matched, ""])[codes]
