"""Measure what a pass costs on a cluster, and model where more workers stop helping.

The constants come from worker processes on loopback. They are CPU times and byte counts, which
other load on the machine barely changes. The network is an assumption, given as ``--gigabits``.
"""

import argparse
from dataclasses import dataclass
from time import monotonic, process_time, sleep

import dask.config
import numpy as np
from distributed import Client, LocalCluster

from shiftmatch.distributed import on_cluster
from shiftmatch.kernels import engine
from shiftmatch.kernels.cluster import tiling

from .tables import machine, print_header, print_row, seconds

FEATURES = 32
PASSES = {"weight step": 1, "MMD gradient": FEATURES + 1}  # their columns of values
BLOCK_ROWS = 16_384
THREADS = 8  # of each modelled worker
_TINY_BLOCK_ROWS = 128


@dataclass(frozen=True)
class Cost:
    """One symmetric pass over points that are already on the workers."""

    worker_seconds: float
    caller_seconds: float  # with the scheduler's, which shares its process
    blocks: int
    value_bytes: float
    result_bytes: float


class Meter:
    """Takes CPU times on a cluster, less what its processes use when they only keep in touch."""

    def __init__(self, client, repeats):
        self.client, self.repeats = client, repeats
        self._idle_rates = np.zeros(2)
        self.measure(3 * _TINY_BLOCK_ROWS, 1, _TINY_BLOCK_ROWS)  # the workers' imports
        start = self._clocks()
        sleep(0.3 * repeats**2)
        spent = self._clocks() - start
        self._idle_rates = spent[:2] / spent[2]

    def _clocks(self):
        return np.array([sum(self.client.run(process_time).values()), process_time(), monotonic()])

    def measure(self, n_rows, columns, block_rows):
        operands, spent = _operands(n_rows, columns), []
        with on_cluster(self.client, block_rows=block_rows) as traffic:
            engine.kernel_sum(*operands)  # sends the points
            for _ in range(self.repeats):
                start = self._clocks()
                engine.kernel_sum(*operands)
                *cpu, wall = self._clocks() - start
                spent.append(np.maximum(cpu - self._idle_rates * wall, 0))
        totals = traffic.blocks, traffic.value_bytes, traffic.result_bytes
        return Cost(*np.median(spent, axis=0), *(total // traffic.passes for total in totals))


def _operands(n_rows, columns):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, FEATURES), np.float32)
    return X, X, rng.standard_normal((n_rows, columns), np.float32), 1 / (2 * FEATURES)


def pair_seconds(n_rows, columns):
    """Time one block, as a worker runs it."""
    operands, times = _operands(n_rows, columns), []
    for _ in range(3):
        start = process_time()
        engine.local_kernel_sum(*operands, threads=1)
        times.append(process_time() - start)
    return min(times) / (n_rows**2 / 2)


def computed_pairs(n_rows, q):
    """The q² + q lines of n/q rows, and the q² pieces once more, each against itself."""
    return ((q**2 + q) * (n_rows / q) ** 2 + q**2 * (n_rows / q**2) ** 2) / 2


class Model:
    """Measures each constant on a pass in which that cost outweighs the others."""

    def __init__(self, meter, sizes, small):
        self.pair = {
            name: pair_seconds(256 if small else BLOCK_ROWS, columns)
            for name, columns in PASSES.items()
        }
        # With tiny blocks, all that is left is the cost of handling their tasks.
        orders = sorted({3, *(tiling.order(size, BLOCK_ROWS) for size in sizes)})
        self.handling = {
            q: meter.measure(q * _TINY_BLOCK_ROWS, 1, _TINY_BLOCK_ROWS) for q in orders
        }
        n_rows, columns = 3 * _TINY_BLOCK_ROWS, 64 if small else 8192
        wide = meter.measure(n_rows, columns, _TINY_BLOCK_ROWS)
        moving = max(wide.caller_seconds - self.handling[3].caller_seconds, 0)
        self.caller_byte = moving / (wide.value_bytes + wide.result_bytes)
        self.value_bytes = wide.value_bytes / (n_rows * columns)
        self.result_bytes = wide.result_bytes / (n_rows * columns * (3 + 1))

    def seconds(self, name, n_rows, workers, bytes_a_second):
        """Add the parts, as if none overlapped another."""
        q = tiling.order(n_rows, BLOCK_ROWS)
        handling = self.handling[q]
        work = self.pair[name] * computed_pairs(n_rows, q) + handling.worker_seconds
        waves = -(-handling.blocks // (workers * THREADS))
        values = n_rows * PASSES[name] * self.value_bytes
        results = n_rows * PASSES[name] * self.result_bytes * (q + 1)
        fingerprinted = n_rows * FEATURES * 4
        caller = handling.caller_seconds + self.caller_byte * (fingerprinted + values + results)
        network = (workers * values + results) / bytes_a_second
        return waves * work / handling.blocks + caller + network


def print_constants(model):
    print_header("constant", "measured")
    for name, pair in model.pair.items():
        print_row(f"t, a pair of the {name}", f"{pair * 1e9:.2f} ns")
    print_row("a, a byte through the client and scheduler", f"{model.caller_byte * 1e9:.1f} ns")
    print_row(
        "v, a value sent; r, a sum returned", f"{model.value_bytes:g} B; {model.result_bytes:g} B"
    )
    for q, cost in model.handling.items():
        times = f"{seconds(cost.caller_seconds)}; {seconds(cost.worker_seconds)}"
        print_row(f"s; h, for the {cost.blocks} blocks of q = {q}", times)


def print_forecast(model, sizes, gigabits):
    print_header(
        "pass", "rows", "Gb/s", "no cluster", "2 workers", "8", "32", "enough workers", "speed-up"
    )
    for name in PASSES:
        for n_rows in sizes:
            for rate in gigabits:
                alone = model.pair[name] * n_rows**2 / 2 / THREADS
                times = {w: model.seconds(name, n_rows, w, rate * 1e9 / 8) for w in range(1, 257)}
                enough = next(w for w in times if times[w] <= 1.1 * min(times.values()))
                shown = map(seconds, (alone, times[2], times[8], times[32]))
                gain = f"{alone / times[enough]:.1f}×"
                print_row(name, f"{n_rows:,}", f"{rate:g}", *shown, enough, gain)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[100_000, 300_000, 1_000_000])
    parser.add_argument("--gigabits", nargs="+", type=float, default=[1, 10])
    parser.add_argument("--small", action="store_true", help="tiny sizes: the times mean nothing")
    options = parser.parse_args(arguments)
    if min(options.rows) < 2 * BLOCK_ROWS:
        parser.error(f"a pass of under {2 * BLOCK_ROWS:,} rows never goes to the cluster")
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=not options.small,
            protocol="tcp",
            host="127.0.0.1",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        meter = Meter(client, repeats=1 if options.small else 3)
        model = Model(meter, options.rows, options.small)
    print(f"{machine()}\n")
    print_constants(model)
    print()
    print_forecast(model, options.rows, options.gigabits)


if __name__ == "__main__":
    main()
