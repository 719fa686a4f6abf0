"""Another release of shiftmatch as a peer. It runs a case's own code, in a process of its own."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

from .case import Peer

_SERVER = """
import pickle, sys
from benchmarks.cases import CASES
out, sys.stdout, case = sys.stdout.buffer, sys.stderr, CASES[sys.argv[1]]
case.setup(sys.argv[2] == "True")
result = None
while True:
    pickle.dump(result, out)
    out.flush()
    if not sys.stdin.buffer.read(1):
        break
    result = case.run()
"""


def earlier_release(name, small, target):
    """$SHIFTMATCH_RELEASE is a folder that `pip install --no-deps --target` has filled."""
    folder = os.environ.get("SHIFTMATCH_RELEASE")

    def prepare(threads):
        process = subprocess.Popen(
            [sys.executable, "-c", _SERVER, name, str(small)],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONPATH": folder, "OMP_NUM_THREADS": str(threads)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        pickle.load(process.stdout)  # it has made the data

        def run():
            process.stdin.write(b"\n")
            process.stdin.flush()
            return pickle.load(process.stdout)

        return run

    return Peer("earlier release", prepare, target, needs=None if folder else "SHIFTMATCH_RELEASE")
