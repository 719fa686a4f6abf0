"""What asv tracks: the time and the peak memory of our side of every case."""

import os
from copy import deepcopy

from threadpoolctl import threadpool_limits

from . import CASES
from .case import Absent


class Ours:
    """SHIFTMATCH_BENCH_SMALL=1 takes the small sizes, to try the machinery."""

    params = (list(CASES),)
    param_names = ("case",)
    timeout = 900
    repeat = (1, 5, 10.0)  # up to five runs, for at most ten seconds
    rounds = 1
    warmup_time = 0

    def setup(self, name):
        self.case = deepcopy(CASES[name])
        try:
            self.case.setup(small=os.environ.get("SHIFTMATCH_BENCH_SMALL") == "1")
        except Absent as error:
            raise NotImplementedError(error) from None  # how asv is told to skip
        self.limits = threadpool_limits(self.case.threads)

    def teardown(self, name):
        if hasattr(self, "limits"):
            self.limits.restore_original_limits()

    def time_run(self, name):
        self.case.run()

    def peakmem_run(self, name):
        self.case.run()
