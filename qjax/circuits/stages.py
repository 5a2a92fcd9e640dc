"""Splits a circuit into its first state, its body and its final measurements."""

import functools
from typing import NamedTuple

import numpy as np

from qjax.circuits.channels import RESET
from qjax.circuits.circuit import Circuit
from qjax.circuits.instructions import Block, Gate, Instruction, Measure, Noise, walk

_WIDEST_MATRIX = 3


class Stages(NamedTuple):
    preparations: tuple[Gate, ...]
    """Wide state preparations on fresh wires. They set the first state, and need no matrix."""
    body: tuple[Instruction, ...]
    final: dict[int, int]
    """The wire that each bit is read from at the end."""
    measures: bool
    impure: str
    """Why the body has no one statevector, or nothing."""
    dynamic: bool
    """Whether the body writes or reads classical bits."""
    wide_angle_noise: bool
    """Whether a gate's angle noise would take a large matrix to apply exactly."""

    def first_state(self, n_qubits: int) -> np.ndarray | None:
        if not self.preparations:
            return None
        index, amplitudes = np.zeros(1, int), np.ones(1, complex)
        for gate in self.preparations:
            assert gate.prepared
            for wire in gate.wires:
                index = np.concatenate([index, index | 1 << wire])
            amplitudes = np.kron(gate.prepared.array, amplitudes)
        state = np.zeros(2**n_qubits, complex)
        state[index] = amplitudes
        return state


def _impurity(instruction: Instruction) -> str:
    if isinstance(instruction, Gate):
        return "has angle noise" if instruction.angle_noise and instruction.angles else ""
    if isinstance(instruction, Noise):
        name = instruction.channel.name
        return f"resets wire {instruction.wires[0]}" if name == "reset" else f"has noise, {name}"
    if isinstance(instruction, Measure):
        return f"measures wire {instruction.wires[0]} midway"
    return "has gates that depend on classical bits"


@functools.lru_cache(maxsize=256)
def stages(circuit: Circuit, from_zero: bool) -> Stages:
    final: dict[int, int] = {}
    rest: list[Instruction] = []
    wires: set[int] = set()
    bits: set[int] = set()
    for entry in reversed(circuit.instructions):
        if isinstance(entry, Measure) and entry.wires[0] not in wires and entry.bit not in bits:
            final.setdefault(entry.bit, entry.wires[0])
            continue
        rest.append(entry)
        wires.update(entry.wires)
        for inner in walk([entry]) if not isinstance(entry, Gate) else ():
            bits.update(inner.condition.bits if isinstance(inner, Block) else ())
            bits.update([inner.bit] if isinstance(inner, Measure) else ())

    preparations: list[Gate] = []
    body: list[Instruction] = []
    fresh = set(range(circuit.n_qubits) if from_zero else ())
    for entry in reversed(rest):
        untouched = fresh.issuperset(entry.wires)
        if untouched and isinstance(entry, Noise) and entry.channel == RESET:
            continue
        fresh.difference_update(entry.wires)
        wide = len(entry.wires) > _WIDEST_MATRIX
        if untouched and wide and isinstance(entry, Gate) and entry.prepared:
            preparations.append(entry)
        else:
            body.append(entry)
    return Stages(
        tuple(preparations),
        tuple(body),
        final,
        measures=any(isinstance(entry, Measure) for entry in walk(circuit.instructions)),
        impure=next(filter(None, map(_impurity, body)), ""),
        dynamic=any(isinstance(entry, Block | Measure) for entry in body),
        wide_angle_noise=any(
            len(gate.wires) > _WIDEST_MATRIX and _impurity(gate)
            for gate in body
            if isinstance(gate, Gate)
        ),
    )


def is_pure(circuit: Circuit) -> bool:
    """Whether the circuit has a statevector from |0...0>: no noise, and no measuring midway."""
    return not stages(circuit, True).impure
