"""Conversions that the primitives reuse.

A QuantumCircuit can change, so the key is its content. Constant angles are kept out of the key:
circuits that were bound to different values then share one conversion, and run as one batch.
"""

import functools
import itertools
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from qiskit import circuit as qk
from qiskit.circuit import Parameter, ParameterExpression, QuantumCircuit

from qjax.circuits import Circuit
from qjax.circuits.angles import Angle
from qjax.circuits.instructions import Gate, rewritten
from qjax.interop.expressions import steps
from qjax.interop.importing import from_qiskit

Slots = list[float | None]
"""One entry for each angle of each gate: its value, or None if it holds a parameter."""


@dataclass(frozen=True)
class Converted:
    """A circuit without its global phase or idle qubits, of which a transpiled one has many."""

    circuit: Circuit
    wires: tuple[int, ...]
    """Which of the original qubits remain."""
    slots: tuple[float | None, ...]

    @staticmethod
    def of(source: QuantumCircuit, slots: Slots, max_iterations: int) -> "Converted":
        circuit = from_qiskit(source, max_iterations=max_iterations)
        wires = sorted({wire for entry in circuit.instructions for wire in entry.wires}) or [0]
        places = {wire: place for place, wire in enumerate(wires)}

        def moved(old: Any) -> list[Any]:
            on = tuple(places[wire] for wire in old.wires)
            return [] if not on else [old if on == old.wires else replace(old, wires=on)]

        kept = rewritten(circuit.instructions, moved)
        circuit = replace(circuit, n_qubits=len(wires), instructions=kept)
        return Converted(circuit, tuple(wires), tuple(slots))

    def program(self, rows: np.ndarray) -> tuple[Circuit, np.ndarray]:
        """The circuit to run, and its params, for rows of parameters followed by constants."""
        params, constants = np.hsplit(rows, [self.circuit.n_params])
        same = (constants == _constants(self.slots)).all()
        return (self.circuit, params) if same else (self._template, rows)

    @functools.cached_property
    def _template(self) -> Circuit:
        """The circuit with a further parameter in place of each constant angle."""
        slots, positions = iter(self.slots), itertools.count(self.circuit.n_params)

        def loosened(angle: Angle) -> Angle:
            return angle if next(slots) is None else Angle.symbol("params", next(positions))

        return replace(self.circuit, instructions=()).extended(
            replace(old, angles=tuple(map(loosened, old.angles))) if isinstance(old, Gate) else old
            for old in self.circuit.instructions
        )


@dataclass(frozen=True)
class _Key:
    content: Hashable
    max_iterations: int
    source: list[tuple[QuantumCircuit, Slots]] = field(compare=False)
    """Emptied on use, so that the cache holds on to no circuit of the caller's."""


def converted(source: QuantumCircuit, max_iterations: int) -> tuple[Converted, list[float]]:
    """The conversion of a circuit like this one, and this one's constant angles."""
    slots: Slots = []
    if (content := _content(source, slots)) is None:
        return Converted.of(source, [], max_iterations), []
    names = tuple([parameter.name for parameter in source.parameters])
    return _cached(_Key((names, content), max_iterations, [(source, slots)])), _constants(slots)


@functools.lru_cache(maxsize=128)
def _cached(key: _Key) -> Converted:
    return Converted.of(*key.source.pop(), key.max_iterations)


def _constants(slots: Slots | tuple[float | None, ...]) -> list[float]:
    return [slot for slot in slots if slot is not None]


def _content(circuit: QuantumCircuit, slots: Slots) -> Hashable | None:
    """All that decides the conversion, but for the constant angles, which go into `slots`.

    None if only converting the circuit can tell, as with matrices and control flow.
    """
    parts: list[Hashable] = [tuple(circuit.qubits), tuple(circuit.clbits)]
    for entry in circuit.data:
        if entry.is_standard_gate():
            if qubits := entry.qubits:
                parts += (entry.name, qubits)
                for value in entry.params:
                    symbolic = isinstance(value, ParameterExpression)
                    parts.append(_formula(value) if symbolic else None)
                    slots.append(None if symbolic else value)
            continue
        op = entry.operation
        kind = getattr(op, "base_class", None)
        if kind in (qk.Measure, qk.Reset, qk.Barrier, qk.Delay):
            parts.append((kind, entry.qubits, entry.clbits))
            continue
        body = op.definition if kind in (qk.Gate, qk.Instruction) else None
        if body is None or (inner := _content(body, slots)) is None:
            return None
        parts.append((inner, entry.qubits, entry.clbits))
    return tuple(parts)


def _formula(value: Any) -> Hashable:
    # Qiskit's own comparison of expressions simplifies both sides, which is slow.
    if isinstance(value, Parameter):
        return value.name
    if isinstance(value, ParameterExpression):
        return tuple([(method, _formula(a), _formula(b)) for method, a, b in steps(value)])
    return value
