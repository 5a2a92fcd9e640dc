"""The parts of the check. Each yields lines of Markdown, and raises if a result is wrong.

A missed speed target is reported, and is no failure.
"""

import contextlib
import dataclasses
import functools
import importlib.metadata
import importlib.util
import io
import json
import os
import platform
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import qjax
from benchmarks import timing
from benchmarks.circuits import plain as circuit_rows
from benchmarks.circuits.cases import Case, Workload
from benchmarks.gpu import problems
from benchmarks.gpu.problems import GRADIENT_BOUND, VALUE_BOUND, Problem
from qjax import cli
from qjax.numerics import plan

ON_CARD = jax.default_backend() != "cpu"
_THREADS = min(os.cpu_count() or 1, 12)


def _table(header: str, rows: Iterable[timing.Row]) -> Iterator[str]:
    yield header
    yield from timing.timed(rows, _THREADS)


def machine() -> Iterator[str]:
    device, found = jax.devices()[0], importlib.metadata.distributions()
    wanted = ("jax", "numpy", "optax", "evosax", "equinox", "tensorcircuit")
    versions = sorted({f"{d.name} {d.version}" for d in found if d.name.startswith(wanted)})
    yield f"- Device: {device.device_kind}, {plan.device_bytes() / 2**30:.0f} GiB for JAX"
    if not ON_CARD:
        yield "- JAX has no GPU here. Sizes are small, and the times say nothing about a card."
    elif shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        yield f"- Driver: {subprocess.check_output(query, text=True).split()[0]}"
    yield f"- qjax {qjax.__version__}, Python {platform.python_version()}, {', '.join(versions)}"
    yield f"- Kernels in the accuracy and speed parts: {plan.plan().kernels}"


def _judged(
    cases: list[Problem], errors: Callable[[Problem], Callable], header: str
) -> Iterator[str]:
    """A row for each case: its two errors, and any further cells."""
    wrong = []

    def row(case: Problem) -> Callable[[], str]:
        measure = errors(case)

        def line() -> str:
            value, gradient, *more = measure()
            if not (value < VALUE_BOUND and gradient < GRADIENT_BOUND):
                wrong.append(case.name)
            return f"| {' | '.join([case.name, f'{value:.0e}', f'{gradient:.0e}', *more])} |"

        return line

    rule = "|---" + "|--:" * (header.count("|") - 2) + "|"
    yield from _table(f"{header}\n{rule}", (functools.partial(row, case) for case in cases))
    if wrong:
        raise ArithmeticError(f"too far off: {'; '.join(wrong)}")


def accuracy() -> Iterator[str]:
    """The default plan against float64, with JAX's own products set to their roughest."""

    def errors(case: Problem) -> Callable:
        with jax.default_matmul_precision("bfloat16"):
            program = timing.compiled(case.run, case.x)
        return lambda: case.errors(program.run())

    cases = [problems.thermal(3, 37), problems.circuit(4, 37, 20)]
    if ON_CARD:
        cases += [problems.thermal(n, 5) for n in (6, 9)]
        cases += [problems.thermal(6, 37, kind) for kind in ("xx", "general")]
        cases += [problems.thermal(n, 5, n_states=2) for n in (4, 8)]
        cases += [problems.circuit(n, 3) for n in (9, 16)]
    yield from _judged(cases, errors, "| case | error of probabilities | of gradient |")


def kernels() -> Iterator[str]:
    """Each kernel against the XLA path, whether or not it is the default here."""
    chosen = plan.KERNELS
    cases = [problems.thermal(*size) for size in ((4, 16385), (6, 4001), (12, 3))]
    cases += [problems.circuit(*size) for size in ((5, 4097), (10, 1025), (20, 3))]
    if not ON_CARD:
        chosen = dataclasses.replace(chosen, kernels="interpreted", register_bits=1)
        cases = [problems.thermal(2, 3), problems.circuit(2, 3, 8)]

    def errors(case: Problem) -> Callable:
        programs, x = [], jax.device_put(case.x)
        for each in (plan.GPU, chosen):
            with plan.using(each.within(plan.device_bytes())):
                programs.append(timing.compiled(case.run, x))

        def measure() -> tuple:
            (probs, slopes), (ours, gradient) = (map(np.asarray, p.run()) for p in programs)
            relative = np.linalg.norm(gradient - slopes, axis=1) / np.linalg.norm(slopes, axis=1)
            speed = f"{np.divide(*timing.medians(*programs)):.1f}x" if ON_CARD else "interpreted"
            return np.abs(ours - probs).max(), relative.max(), speed

        return measure

    header = "| case | largest difference from XLA | of gradient | speed against XLA |"
    yield from _judged(cases, errors, header)


def thermal() -> Iterator[str]:
    from benchmarks.thermal import Case, row

    cases = [Case(n, target=5) for n in (3, 4, 5, 6, 8, 10, 12)]
    cases += [Case(n, target=3, gradient=True) for n in (3, 6, 10)]
    cases = cases if ON_CARD else [Case(3, batch=64)]
    yield from _table(timing.HEADER, (functools.partial(row, case, 0) for case in cases))


def _circuits(row: Callable, header: str) -> Iterator[str]:
    cases = circuit_rows.GPU_CASES if ON_CARD else [Case("layered", 3, 2, 8, ("gradient",))]
    rows = (functools.partial(row, Workload(c, 0), task) for c in cases for task in c.tasks)
    yield from _table(header, rows)


def circuits() -> Iterator[str]:
    yield from _circuits(circuit_rows.row, timing.HEADER)


def peer() -> Iterator[str]:
    if not importlib.util.find_spec("tensorcircuit"):
        yield "Not run: it needs tensorcircuit-ng and omeco."
        return
    from benchmarks.circuits.peers import tensorcircuit

    def baseline(work: Workload, task: str) -> timing.Program:
        with jax.default_matmul_precision("highest"):
            variant = "unrolled" if work.case.family == "random" else "scanned"
            trial = tensorcircuit.prepare(work, task, variant)
        return timing.Program(trial.run, trial.compile_seconds, trial.peak_bytes)

    header = timing.HEADER.replace("plain JAX", "TensorCircuit").replace("plain", "peer")
    yield from _circuits(functools.partial(circuit_rows.row, baseline=baseline), header)


def bandwidth() -> Iterator[str]:
    """Steps that each move whole rows of a large state and apply a block, beside a bare copy."""
    from qjax.circuits import compiler, engine, kernel, readouts

    n = 28 if ON_CARD else 16
    circuit, upper = qjax.Circuit(n), range(n - 8, n)
    for angle in qjax.parameters(4):
        for wire in upper:
            circuit = circuit.add("rx", wire, angle).add("cx", (wire, upper[wire % 8 - 1]))
    request = compiler.Request(circuit, np.dtype("float32"), plan.plan(), from_zero=False)
    (program, formulas, _), _ = compiler.compiled(request, readouts.Amplitudes())
    numbers = engine.numbers(program, formulas(jnp.ones((4, 1)), jnp.ones((0, 1))))
    state = engine.enter(jnp.full((2, 2**n, 1), 2 ** -((n + 1) / 2)), program.low)
    passes = timing.compiled(lambda n, s: engine.run(program, n, s, kernel.advance), numbers, state)
    if not abs(float((passes.run() ** 2).sum()) - 1) < 1e-4:
        raise ArithmeticError("the state's norm changed")
    copy, whole = timing.medians(timing.compiled(jnp.negative, state), passes)
    each = whole / len(program.blocks)
    yield (
        f"A pass over {n} qubits takes {each * 1e3:.3g} ms, as the mean of {len(program.blocks)}. "
        f"That is {2 * state.nbytes / each / 1e9:,.0f} GB/s, {copy / each:.0%} of a copy's rate."
    )


def training() -> Iterator[str]:
    from benchmarks import training as rows

    small = functools.partial(rows.autoencoder, "hybrid step", "hybrid", 0, **_SMALL)
    yield from _table(timing.HEADER, [row for _, row in rows.rows(0)] if ON_CARD else [small])


_SMALL = {"qubits": 2, "hidden": (8,), "steps": 40}


def train() -> Iterator[str]:
    """The default run, twice. The second finds its programs in JAX's compilation cache."""
    options = [] if ON_CARD else ["--qubits=2", "--hidden=8", "--steps=200"]
    with tempfile.TemporaryDirectory() as folder:
        jax.config.update("jax_compilation_cache_dir", folder)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        for note in ("with compilation", "after compilation")[: 1 + ON_CARD]:
            began = time.monotonic()
            with contextlib.redirect_stdout(io.StringIO()):
                if cli.main(["train", *options, "--out", f"{folder}/{note}"]):
                    raise RuntimeError("qjax train failed")
            seconds = time.monotonic() - began
            metrics = json.loads(Path(folder, note, "metrics.json").read_text())
            yield f"- `qjax train`, {note}: {seconds:.1f} s, test MSE {metrics['test_mse']:.4f}"
            if not metrics["test_mse"] < (0.056 if ON_CARD else metrics["mean_image_mse"]):
                raise ArithmeticError("the model learned too little")
