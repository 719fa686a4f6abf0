"""The public benchmarks: each one's tasks, its files and its protocol before fitting."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from shiftmatch.base.types import Rows
from shiftmatch.base.validation import check_choice
from shiftmatch.datasets import formats
from shiftmatch.datasets.files import Folder, read_file
from shiftmatch.datasets.sentiment import PRODUCTS, load_sentiment
from shiftmatch.datasets.task import Domain, Task
from shiftmatch.tables.scaler import DomainScaler

_Pair: TypeAlias = tuple[str, str]


class _Benchmark(NamedTuple):
    pairs: list[_Pair]
    # Given the data folder, makes a reader of (source, target) that reads each file once.
    reader: Callable[[Folder], Callable[[str, str], list[Domain]]]
    protocol: Callable[[Rows, Rows], list[Rows]]


def _unit_rows(*domains: Rows) -> list[Rows]:
    return [normalize(X) for X in domains]


def _z_scores(*domains: Rows) -> list[Rows]:
    return [DomainScaler().fit_transform(X.toarray() if sparse.issparse(X) else X) for X in domains]


def _histogram_z_scores(*domains: Rows) -> list[Rows]:
    return _z_scores(*(normalize(X, norm="l1") for X in domains))


def _fill_and_pool(source: Rows, target: Rows) -> list[Rows]:
    pooled = np.concatenate([source, target])
    pooled = np.where(np.isnan(pooled), np.nanmedian(pooled, axis=0), pooled)
    return np.split(DomainScaler(unit_rows=False).fit_transform(pooled), [len(source)])


def _file_a_domain(
    pattern: str,
    stems: Mapping[str, str],
    parse: Callable[[Path], Domain],
    protocol: Callable[[Rows, Rows], list[Rows]],
) -> _Benchmark:
    def reader(home: Folder) -> Callable[[str, str], list[Domain]]:
        read = cache(lambda name: read_file(pattern.format(stems[name]), parse, home))
        return lambda source, target: [read(source), read(target)]

    return _Benchmark(list(permutations(stems, 2)), reader, protocol)


def _file_a_pair(
    files: Mapping[_Pair, str],
    parse: Callable[[Path], list[Domain]],
    protocol: Callable[[Rows, Rows], list[Rows]],
) -> _Benchmark:
    def reader(home: Folder) -> Callable[[str, str], list[Domain]]:
        read = cache(lambda *pair: read_file(files[pair], parse, home))
        return lambda a, b: read(a, b) if (a, b) in files else read(b, a)[::-1]

    return _Benchmark([way for pair in files for way in (pair, pair[::-1])], reader, protocol)


def _review_reader(home: Folder) -> Callable[[str, str], list[Domain]]:
    reviews = load_sentiment(data_home=home)
    return lambda source, target: [reviews[source], reviews[target]]


_OFFICE = {name: name for name in ("amazon", "caltech", "dslr", "webcam")}
_HOSPITALS = {name: name for name in ("cleveland", "hungarian", "switzerland", "va")}
_BENCHMARKS = {
    "reuters": _file_a_pair(
        {
            ("orgs", "people"): "reuters/org_vs_people_1.mat",
            ("orgs", "places"): "reuters/org_vs_place_1.mat",
            ("people", "places"): "reuters/people_vs_place_1.mat",
        },
        formats.parse_term_pair,
        _z_scores,
    ),
    "surf": _file_a_domain(
        "office_caltech_surf/{}_SURF_L10.mat",
        _OFFICE | {"caltech": "Caltech10"},
        formats.parse_features,
        _histogram_z_scores,
    ),
    "inception_resnet": _file_a_domain(
        "office_caltech_inceptionresnet/{}.npz", _OFFICE, formats.parse_archive, _unit_rows
    ),
    "decaf6": _file_a_domain(
        "office_caltech_decaf6/{}_decaf.mat", _OFFICE, formats.parse_features, _z_scores
    ),
    "decaf7": _file_a_domain(
        "office_caltech_decaf7/{}_decaf.mat", _OFFICE, formats.parse_features, _z_scores
    ),
    "digits": _file_a_pair(
        {("mnist", "usps"): "digits/MNIST_vs_USPS.mat"}, formats.parse_image_pair, _unit_rows
    ),
    "coil20": _file_a_pair(
        {("coil1", "coil2"): "coil20/COIL1_vs_COIL2.mat"}, formats.parse_image_pair, _z_scores
    ),
    "sentiment400": _file_a_domain(
        "sentiment400/{}_400.mat",
        {"books": "books", "dvd": "dvd", "electronics": "elec", "kitchen": "kitchen"},
        formats.parse_features,
        _z_scores,
    ),
    "sentiment": _Benchmark(
        [(product, "apparel") for product in PRODUCTS if product != "apparel"],
        _review_reader,
        lambda *domains: [X.copy() for X in domains],
    ),
    "heart_disease": _file_a_domain(
        "heart_disease/processed.{}.data", _HOSPITALS, formats.parse_patients, _fill_and_pool
    ),
}

NAMES = tuple(_BENCHMARKS)


def task_names(name: str) -> list[str]:
    """Return a benchmark's tasks, such as ``"amazon->webcam"``, without reading any file."""
    check_choice(name, "name", NAMES)
    return ["->".join(pair) for pair in _BENCHMARKS[name].pairs]


def load_tasks(name: str, *, preprocess: bool = True, data_home: Folder = None) -> list[Task]:
    """Load every task of a public benchmark.

    Parameters
    ----------
    name : str
        One of `NAMES`: reuters, surf, inception_resnet, decaf6, decaf7, digits, coil20,
        sentiment400, sentiment or heart_disease.
    preprocess : bool, default=True
        Apply the benchmark's protocol, as docs/datasets.md gives it. If false, the features are
        as published: Reuters is sparse, and the gaps of heart_disease are NaN. The sentiment
        tasks are TF-IDF either way; `load_sentiment` has their texts.
    data_home : path, optional
        The folder that holds the benchmarks' folders. Default: ``SHIFTMATCH_DATA``. With neither,
        files are downloaded once from a pinned origin, checked and cached.

    Returns
    -------
    list of Task
        With float64 rows and the files' own labels. Tasks share no arrays.
    """
    return _load(name, task_names(name), preprocess, data_home)


def load_task(name: str, task: str, *, preprocess: bool = True, data_home: Folder = None) -> Task:
    """Load one task, as in ``load_task("surf", "amazon->webcam")``. See `load_tasks`."""
    check_choice(task, "task", task_names(name))
    return _load(name, [task], preprocess, data_home)[0]


def _load(name: str, tasks: Iterable[str], preprocess: bool, data_home: Folder) -> list[Task]:
    benchmark = _BENCHMARKS[name]
    read = benchmark.reader(data_home)
    loaded = []
    for task in tasks:
        source, target = read(*task.split("->"))
        if source.X.shape[1] != target.X.shape[1]:
            raise ValueError(f"The files of {name} {task} differ in their number of features.")
        rows = (source.X, target.X)
        X_source, X_target = benchmark.protocol(*rows) if preprocess else (X.copy() for X in rows)
        loaded.append(Task(task, X_source, source.y.copy(), X_target, target.y.copy()))
    return loaded
