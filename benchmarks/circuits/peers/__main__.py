"""Times one peer: a JSON request on each line of input, a JSON result on each line of output."""

import importlib
import json
import os
import signal
import sys

from benchmarks.circuits.cases import Case, Workload
from benchmarks.circuits.clock import measure


def main(name: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a peer prints stays out of the replies.
    peer = importlib.import_module(f"benchmarks.circuits.peers.{name}")
    peer.prepare(Workload(Case("QFT", 2, 1), 0), "forward", "")  # Imports are not compile time.
    print("ready", file=replies, flush=True)
    for line in sys.stdin:
        case, seed, task, variant, limit = json.loads(line)
        work = Workload(Case(*case), seed)
        signal.alarm(limit)  # It ends the process, since nothing else can stop a compiler.
        trial = peer.prepare(work, task, variant)
        signal.alarm(0)
        print(json.dumps(measure(trial)), file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
