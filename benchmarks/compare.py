"""Time shiftmatch and its peers side by side, and check that their results agree.

The ratio is the peer's time over ours. The exit status is 1 if any results differ.
"""

import argparse
import json
import sys
from contextlib import redirect_stdout
from copy import deepcopy
from fnmatch import fnmatch
from pathlib import Path
from time import perf_counter

import joblib
from threadpoolctl import threadpool_limits

from .cases import CASES
from .cases.case import Absent
from .tables import machine, print_header, print_row, seconds

_MOST_REPEATS = 7
_REPEAT_SECONDS = 2.0


def best_time(call, threads, repeats):
    """Return the shortest time and the result. Only calls that are quick are repeated."""
    times = []
    with threadpool_limits(threads):
        while len(times) < repeats and sum(times) < _REPEAT_SECONDS:
            start = perf_counter()
            result = call()
            times.append(perf_counter() - start)
    return min(times), result


def compare(case, threads, small, wanted):
    """Yield a record for each peer whose name is ``wanted``, or ours alone if there is none."""
    case, repeats = deepcopy(case), 1 if small else _MOST_REPEATS
    threads = case.threads or threads
    try:
        case.setup(small)
    except Absent as reason:
        yield {"case": case.name, "verdict": f"no data: {reason}"}
        return
    our_time, ours = best_time(case.run, threads, repeats)
    peers = [peer for peer in case.peers() if wanted(peer.name)]
    if not peers:
        yield {"case": case.name, "seconds": our_time}
    for peer in peers:
        record = {"case": case.name, "seconds": our_time, "peer": peer.name, "target": peer.target}
        if not peer.installed:
            yield record | {"verdict": "absent"}
            continue
        with redirect_stdout(sys.stderr):  # KeOps talks while it compiles
            call = peer.prepare(peer.threads or threads)
        peer_time, theirs = best_time(call, peer.threads or threads, repeats)
        record |= {"peer_seconds": peer_time, "ratio": peer_time / our_time}
        if theirs is not None:
            record |= {"measure": case.measure, "difference": case.difference(ours, theirs)}
        if (accuracy := case.quality(ours)) is not None:
            record |= {"accuracy": accuracy, "peer_accuracy": case.quality(theirs)}
        yield record | {"verdict": _verdict(record, case.tolerance)}


def _verdict(record, tolerance):
    if not record.get("difference", 0) <= tolerance:  # also if it is NaN
        return "RESULTS DIFFER"
    if record["target"] is not None and record["ratio"] >= record["target"]:
        return "met"
    if record["ratio"] < 1 and "difference" in record:
        return "SLOWER"
    return "" if record["target"] is None else "MISSED"


def _print(record):
    def cell(key, show):
        return "" if record.get(key) is None else show(record[key])

    print_row(
        record["case"],
        cell("seconds", seconds),
        cell("peer", str),
        cell("peer_seconds", seconds),
        cell("ratio", "{:.2f}×".format),
        cell("target", "{:g}×".format),
        cell("verdict", str),
        cell("difference", lambda value: f"{record['measure']} {value:.1g}")
        + cell("accuracy", lambda value: f" ({value:.1%} against {record['peer_accuracy']:.1%})"),
    )


def _matches(name, patterns):
    return any(fnmatch(name.lower(), f"{pattern.lower()}*") for pattern in patterns)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="how case names begin; * works")
    parser.add_argument("--peers", nargs="*", default=["*"], help="how their names begin, or none")
    parser.add_argument("--without", nargs="*", default=[], help="peers to leave out")
    parser.add_argument("--threads", type=int, default=joblib.cpu_count())
    parser.add_argument("--small", action="store_true", help="tiny sizes: the times mean nothing")
    parser.add_argument("--json", type=Path, help="also write the records to this file")
    parser.add_argument("--list", action="store_true", help="only name the cases")
    options = parser.parse_args(arguments)
    names = [name for name in CASES if _matches(name, options.patterns)]
    if not names:
        parser.error("no case matches; --list names them all")
    if options.threads < 1:
        parser.error("--threads must be at least 1")
    if options.list:
        print("\n".join(names))
        return 0

    def wanted(peer):
        return _matches(peer, options.peers) and not _matches(peer, options.without)

    records = []
    run = {"machine": machine(), "threads": options.threads, "small": options.small}
    print(f"{run['machine']}; threads: {options.threads}\n")
    print_header("case", "ours", "peer", "peer's time", "ratio", "target", "verdict", "check")
    for name in names:
        for record in compare(CASES[name], options.threads, options.small, wanted):
            _print(record)
            records.append(record)
        if options.json:
            options.json.write_text(json.dumps(run | {"records": records}, indent=1) + "\n")
    return int(any(record.get("verdict") == "RESULTS DIFFER" for record in records))


if __name__ == "__main__":
    sys.exit(main())
