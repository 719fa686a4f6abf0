"""Threads, fork and Ctrl-C, each in a process of its own."""

import os
import signal
import subprocess
import sys
import time

import pytest

PRELUDE = """
import hashlib, os, numpy as np
from shiftmatch.kernels import engine
from shiftmatch import WeightedSVC, gaussian_sum
rng = np.random.default_rng(0)
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


def start(code, threads):
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", PRELUDE + code]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def output(code, threads):
    with start(code, threads) as process:
        try:
            printed, _ = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 0
    return printed


def test_results_have_the_same_bits_at_any_thread_count():
    code = """
X = rng.normal(size=(2500, 9)).astype("f4")
y = rng.integers(9, size=2500)
for result in (
    engine.kernel_sum(X, X, X, 0.1),
    engine.kernel_sum(X[:9], X, X, 0.1),
    engine.nearest_neighbours(X, 5, trees=2),
    WeightedSVC().fit(X, y % 2).dual_coef_,
    WeightedSVC().fit(X[:900], y[:900]).dual_coef_,
    WeightedSVC(cache_size=0).fit(X[:900], y[:900]).dual_coef_,
):
    print(hashlib.sha256(result.tobytes()).hexdigest())
"""
    assert output(code, 1) == output(code, 2) == output(code, 3)


@posix_only
def test_forked_child_computes_the_same():
    code = """
X = rng.normal(size=(2000, 4))
before = gaussian_sum(X, X, X, gamma=1)
if os.fork() == 0:
    os._exit(0 if (gaussian_sum(X, X, X, gamma=1) == before).all() else 1)
print(os.wait()[1])
"""
    assert output(code, 2).strip() == "0"


@posix_only
@pytest.mark.parametrize(
    "call",
    [
        "gaussian_sum(X, X.copy(), X, gamma=1)",
        "WeightedSVC(C=1e4).fit(X, y % 2)",
        "WeightedSVC(C=1e4).fit(X, y)",
    ],
)
def test_ctrl_c_stops_a_call_that_would_take_minutes(call):
    code = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
X, y = rng.normal(size=(400_000, 8)), rng.integers(8, size=400_000)
try:
    print(flush=True)
    {call}
except KeyboardInterrupt:
    print("interrupted, then", gaussian_sum([[0]], [[0]], [2], gamma=1)[0], flush=True)
"""
    with start(code, 2) as process:
        try:
            process.stdout.readline()
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            printed, _ = process.communicate(timeout=10)
        finally:
            process.kill()
    assert printed.strip() == "interrupted, then 2.0"


def with_two_threads(program):
    threads = {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    return subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | threads
    ).split()


def test_a_limit_around_the_first_call_reaches_the_core():
    program = """
import shiftmatch, threadpoolctl
with threadpoolctl.threadpool_limits(1):
    from shiftmatch.kernels.threads import thread_count
    print(thread_count())
"""
    assert with_two_threads(program) == [b"1"]


def test_overlapping_fits_leave_blas_as_it_was():
    program = """
from threadpoolctl import threadpool_info
from shiftmatch.kernels.threads import single_threaded_blas
def show(): print(max(p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"))
first, second = single_threaded_blas(), single_threaded_blas()
show(), first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
show(), second.__exit__(None, None, None), show()
"""
    before, within, after = with_two_threads(program)
    assert (within, after) == (b"1", before)


def test_calls_that_overlap_in_threads_leave_blas_and_the_warnings_as_they_were():
    program = """
import threading, warnings
from threadpoolctl import threadpool_info
from shiftmatch.base.warn import silenced
from shiftmatch.kernels.threads import single_threaded_blas
def state(): return [p["num_threads"] for p in threadpool_info()], list(warnings.filters)
entered, done = threading.Event(), threading.Event()
def other():
    with single_threaded_blas(), silenced():
        entered.set(), done.wait()
warnings.simplefilter("error")
before, thread = state(), threading.Thread(target=other)
with single_threaded_blas(), silenced():
    thread.start(), entered.wait(), warnings.warn("silenced")
try:
    warnings.warn("the other thread must not silence this")
except UserWarning:
    print("heard")
done.set(), thread.join()
print(state() == before)
"""
    assert with_two_threads(program) == [b"heard", b"True"]


@posix_only
def test_a_forked_child_can_fit_assess_and_choose_rows():
    pytest.importorskip("lightgbm")  # a wheel is tested without it
    program = """
import faulthandler, os, warnings, numpy as np, shiftmatch as sm
from lightgbm import LGBMClassifier
from shiftmatch.base import defaults
from threadpoolctl import threadpool_info
warnings.simplefilter("ignore")
X = np.random.default_rng(0).normal(size=(600, 3))
y = X[:, 0] > 0
def work():
    with defaults.changed(boosting_rounds=3):
        own = LGBMClassifier(n_estimators=3, n_jobs=2, verbose=-1)
        model = sm.AdaptedClassifier(own).fit(X, y, X_target=X + 0.3)
        sm.assess(model, X, y, X_target=X), sm.rows_to_label(model, X, 5)
    return [p["num_threads"] for p in threadpool_info()]
limits = work()
if not os.fork():
    faulthandler.dump_traceback_later(100, exit=True)
    os._exit(work() != limits)
print(os.wait()[1], work() == limits)
"""
    assert with_two_threads(program) == [b"0", b"True"]
