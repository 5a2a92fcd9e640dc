"""What the two primitives share: reading pubs, merging them into batches, and the job."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit.primitives import BasePrimitiveJob, PrimitiveResult
from qiskit.providers import JobStatus

from qjax.interop.cache import Converted, converted
from qjax.numerics.plan import plan

_CHUNKS_A_CALL = 16


@dataclass(frozen=True, slots=True)
class Task:
    """A pub, ready to run."""

    pub: Any
    """As Qiskit coerced it. Pubs that differ only in their parameter values share one."""
    converted: Converted
    rows: np.ndarray
    """(parameter sets, columns): the parameters, then the circuit's constant angles."""


def tasks(
    pubs: Iterable[Any], coerce: Callable[[Any], Any], values_at: int, max_iterations: int
) -> list[Task]:
    """Read the pubs, whose parameter values are at index `values_at`.

    A gradient by parameter shift comes as thousands of pubs, and coercing one takes longer than
    simulating it. So Qiskit checks just the first of those that are alike.
    """
    pubs = list(pubs)  # No id is reused while this holds the objects.
    coerced: dict[Any, Any] = {}
    circuits: dict[int, tuple[Converted, list[float]]] = {}
    found = []
    for given in pubs:
        values = given[values_at] if isinstance(given, tuple) and len(given) > values_at else None
        if isinstance(values, np.ndarray | list | tuple):
            values = np.asarray(values, float)
            key = (values.shape, *(id(part) for i, part in enumerate(given) if i != values_at))
            if (pub := coerced.get(key)) is None:
                pub = coerced[key] = coerce(given)
        else:
            pub = coerce(given)
            values = pub.parameter_values.as_array(pub.circuit.parameters)
        if id(pub.circuit) not in circuits:
            circuits[id(pub.circuit)] = converted(pub.circuit, max_iterations)
        conversion, constants = circuits[id(pub.circuit)]
        n_params = conversion.circuit.n_params
        rows = np.empty((pub.parameter_values.size, n_params + len(constants)))
        rows[:, :n_params], rows[:, n_params:] = values.reshape(len(rows), n_params), constants
        found.append(Task(pub, conversion, rows))
    return found


def merged(
    everything: list[Task], key: Callable[[Task], Any], run: Callable[[list[Task]], list[Any]]
) -> list[Any]:
    """Run the tasks that share a circuit and a key together. The results keep the tasks' order."""
    groups: dict[Any, list[int]] = {}
    for i, task in enumerate(everything):
        groups.setdefault((task.converted, key(task)), []).append(i)
    results: dict[int, Any] = {}
    for places in groups.values():
        results.update(zip(places, run([everything[i] for i in places]), strict=True))
    return [results[i] for i in range(len(everything))]


def in_buckets(
    function: Callable[[np.ndarray], Any], rows: np.ndarray, bytes_each: int
) -> np.ndarray:
    """Map over rows in batches whose sizes are powers of two, since each size compiles anew.

    Only the last batch is padded, and costly rows go in small batches, so little work is wasted.
    """
    size = 1 << plan().entries(-(-bytes_each // _CHUNKS_A_CALL)).bit_length() - 1
    results = []
    for start in range(0, len(rows), size):
        count = min(size, len(rows) - start)
        picks = np.arange(1 << (count - 1).bit_length()).clip(max=count - 1)
        results.append(np.asarray(function(rows[start + picks]))[:count])
    return np.concatenate(results)


def wants_x64(dtype: Any) -> bool:
    if dtype not in ("float32", "float64", np.float32, np.float64):
        raise ValueError(f"dtype must be 'float32' or 'float64', got {dtype!r}")
    return np.dtype(dtype) == np.float64


def aer_options(options: Mapping[str, Any] | None, *known: str) -> dict[str, Any]:
    """The `options` of Aer's primitives, flattened. One that qjax cannot honour is refused."""
    flat = dict(options or {})
    for part in ("backend_options", "run_options"):
        flat |= flat.pop(part, {})
    if flat.get("method") in ("automatic", "statevector", "density_matrix"):
        del flat["method"]
    if unknown := [name for name in flat if name not in known]:
        raise ValueError(f"options: {unknown[0]} is not supported; qjax takes {', '.join(known)}")
    return flat


class FinishedJob(BasePrimitiveJob):
    """`run` does the work before it returns, so later changes to a circuit cannot reach it."""

    def __init__(self, results: list[Any]) -> None:
        super().__init__(str(uuid.uuid4()))
        self._result = PrimitiveResult(results, metadata={"version": 2})

    def result(self) -> PrimitiveResult:
        return self._result

    def status(self) -> JobStatus:
        return JobStatus.DONE

    def done(self) -> bool:
        return True

    def running(self) -> bool:
        return False

    def cancelled(self) -> bool:
        return False

    def in_final_state(self) -> bool:
        return True

    def cancel(self) -> bool:
        return False
