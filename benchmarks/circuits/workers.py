"""The peers' processes. They sleep between requests, so only one simulator runs at a time."""

import json
import os
import signal
import subprocess
from pathlib import Path

from benchmarks.circuits.cases import Case
from benchmarks.circuits.clock import Result

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    def __init__(self, python: Path, limit: int) -> None:
        self._python, self._limit = python.absolute(), limit
        self._running: dict[tuple[str, int], list[subprocess.Popen[str]]] = {}

    def time(self, peer: str, variant: str, case: Case, task: str, seed: int) -> Result | None:
        """None if the peer takes longer than the limit to compile.

        A peer that runs one circuit at a time is faster with a process on each core than with
        threads, where the work can be split. The processes run together, and their rates add.
        """
        splits = CORES if variant == "trajectories" else min(case.batch, CORES)
        copies = splits if peer in ("Lightning", "Qulacs") else 1
        if (peer, copies) not in self._running:
            self._running[peer, copies] = self._start(peer, copies)
        team = self._running[peer, copies]
        request = json.dumps([case, seed, task, variant, self._limit])
        for worker in team:
            print(request, file=worker.stdin, flush=True)
        if all(replies := [_reply(worker) for worker in team]):
            results = [Result(*json.loads(reply)) for reply in replies]
            return results[0]._replace(seconds=1 / sum(1 / result.seconds for result in results))
        for worker in self._running.pop((peer, copies)):
            worker.communicate()
            if worker.returncode not in (0, -signal.SIGALRM):
                raise RuntimeError(f"{peer} {variant} failed on {case.name}, {task}")
        return None

    def close(self) -> None:
        for team in self._running.values():
            for worker in team:
                worker.communicate()

    def _start(self, peer: str, copies: int) -> list[subprocess.Popen[str]]:
        team = [
            subprocess.Popen(
                [self._python, "-m", "benchmarks.circuits.peers", peer.lower()],
                cwd=Path(__file__).parents[2],
                env=os.environ | {"OMP_NUM_THREADS": str(CORES // copies)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            for _ in range(copies)
        ]
        for worker in team:
            _reply(worker)  # Its imports are done.
        return team


def _reply(worker: subprocess.Popen[str]) -> str:
    assert worker.stdout is not None
    return worker.stdout.readline()
