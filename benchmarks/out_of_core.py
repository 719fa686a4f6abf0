"""Fits on Dask arrays that no process could hold, against the same fit in memory.

The hard problem is made block by block, on a local cluster whose workers have a memory limit. Each
fit has a client process of its own, whose peak memory is taken when the fit ends. Every model is
scored on the same further rows of the target.
"""

import argparse
from functools import partial
from time import perf_counter

import numpy as np

import shiftmatch

from .cases.problems import hard_block
from .scaling import in_new_process, peak_bytes
from .tables import machine, print_header, print_row, seconds

MODELS = {
    "DMM": shiftmatch.DMM,
    "AdaptedClassifier": shiftmatch.AdaptedClassifier,
    "WeightedSVC": partial(shiftmatch.WeightedSVC, approximate=True),
}
_BLOCK_ROWS, _SCORED_BLOCK = 100_000, 1 << 30


def lazy_domain(in_target, n_rows):
    import dask
    import dask.array as da

    sizes = np.diff([*range(0, n_rows, _BLOCK_ROWS), n_rows]).tolist()
    blocks = [dask.delayed(hard_block)(in_target, *each) for each in enumerate(sizes)]
    pairs = list(zip(blocks, sizes, strict=True))
    X = da.concatenate([da.from_delayed(block[0], (n, 64), "f4") for block, n in pairs])
    return X, da.concatenate([da.from_delayed(block[1], (n,), int) for block, n in pairs])


def _fit(name, X, y, X_target):
    model, start = MODELS[name](random_state=0), perf_counter()
    model.fit(X, y, **({} if name == "WeightedSVC" else {"X_target": X_target}))
    took, peak = perf_counter() - start, peak_bytes()
    return took, peak, model.score(*hard_block(1, _SCORED_BLOCK, min(len(y), 200_000)))


def in_memory(name, n_rows):
    (X, y), (X_target, _) = (lazy_domain(side, n_rows) for side in (0, 1))
    return *_fit(name, X.compute(), y.compute(), X_target.compute()), None, None


def on_dask(name, n_rows, n_workers, memory_limit):
    from distributed import Client

    from shiftmatch.workflow.cluster import local_cluster

    with local_cluster(n_workers, memory_limit) as cluster, Client(cluster) as client:
        workers = set(client.nthreads())
        figures = _fit(name, *lazy_domain(0, n_rows), lazy_domain(1, n_rows)[0])
        killed = len(workers - set(client.nthreads()))
        return *figures, max(client.run(peak_bytes).values()), killed


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    rows = {"nargs": "*", "type": int, "metavar": "ROWS"}
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["DMM"])
    parser.add_argument("--numpy", default=[1_000_000], help="in each domain", **rows)
    parser.add_argument("--dask", default=[1_000_000, 4_000_000, 10_000_000], **rows)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory-limit", default="1.2GB", help="of each worker")
    options = parser.parse_args(arguments)
    cluster = options.workers, options.memory_limit
    runs = [("NumPy", in_memory, n) for n in options.numpy]
    runs += [("Dask", on_dask, n, *cluster) for n in options.dask]
    print(machine(), end="\n\n")
    print_header("model", "input", "rows", "fit", "client", "a worker", "killed", "accuracy")
    for name in options.models:
        for kind, run, n_rows, *rest in runs:
            took, peak, accuracy, worker, killed = in_new_process(run, name, n_rows, *rest)
            memory = [f"{size / 1e9:.2f} GB" if size else "" for size in (peak, worker)]
            killed = "" if killed is None else str(killed)
            print_row(
                name, kind, f"{n_rows:,}", seconds(took), *memory, killed, f"{100 * accuracy:.2f}"
            )


if __name__ == "__main__":
    main()
