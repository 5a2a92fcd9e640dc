"""Time qjax beside other circuit simulators, and print Markdown tables."""

import json
import re
import time
from pathlib import Path

import jax
import tyro

from benchmarks.circuits import ours, table
from benchmarks.circuits.cases import CASES, Case, Workload
from benchmarks.circuits.clock import Result, measure
from benchmarks.circuits.roster import roster
from benchmarks.circuits.workers import CORES, Workers

_TITLES = {"forward": "Expectation values", "sample": "Sampling"}


def main(
    peers: Path | None = None,
    only: str = "",
    seed: int = 0,
    save: Path | None = None,
    against: Path | None = None,
    limit: int = 40,
) -> None:
    """Time qjax beside other circuit simulators, or alone.

    Args:
        peers: The Python of an environment with benchmarks/circuits/requirements.txt.
        only: Run the rows whose names match this regular expression.
        seed: Draws the circuits, their angles and the observables.
        save: Write the peers' results to this file.
        against: Time only qjax, and compare it with the results in this file.
        limit: The seconds that a peer may take to compile.
    """
    if (peers and against) or (save and not peers):
        raise SystemExit("--save needs --peers, and --against stands in for --peers")
    saved = json.loads(against.read_text()) if against else {"seed": seed, "rows": {}}
    if saved["seed"] != seed:
        raise SystemExit(f"{against} needs --seed {saved['seed']}")
    jax.config.update("jax_platforms", "cpu")
    print(f"{CORES} cores, jax {jax.__version__}, complex64 (Qulacs: complex128), time per batch")
    if against:
        print(f"\n**The peers' times are from an earlier run ({against.name}): for tuning only.**")
    ours.prepare(Workload(Case("layered", 2, 1), seed), "gradient")  # Imports are not compile time.
    workers, shown, wrong = peers and Workers(peers, limit), "", []
    for case, task in ((each, task) for each in CASES for task in each.tasks):
        if not re.search(only, name := f"{case.name}, {task}"):
            continue
        if shown != (title := _TITLES.get(case.tasks[0], "Qiskit's primitives")):
            print(table.header(shown := title))
        if workers:
            saved["rows"][name] = {
                f"{peer} {variant}".strip(): workers.time(peer, variant, case, task, seed)
                for peer, variant in roster(case, task)
            }
            time.sleep(0.2)  # OpenMP's threads spin for a while after their work.
        if save:
            save.write_text(json.dumps(saved))
        theirs = {peer: r and Result(*r) for peer, r in saved["rows"].get(name, {}).items()}
        result = measure(ours.prepare(Workload(case, seed), task))
        print(table.row(name, case, task, result, theirs), flush=True)
        if table.disagreement(case, result, theirs)[1]:
            wrong.append(name)
    if workers:
        workers.close()
    if wrong:
        raise SystemExit(f"qjax and a peer disagree on: {'; '.join(wrong)}")


if __name__ == "__main__":
    tyro.cli(main)
