"""qjax's circuits as Qiskit's."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from qiskit.circuit import ParameterVector, QuantumCircuit, library
from qiskit.circuit.classical import expr
from qiskit.quantum_info import Kraus, Pauli

from qjax.circuits.channels import RESET
from qjax.circuits.circuit import Circuit
from qjax.circuits.gates import STANDARD, Constant, preparing
from qjax.circuits.instructions import Block, Condition, Gate, Instruction, Measure, walk
from qjax.interop.expressions import to_expression
from qjax.interop.importing import CLASSES


def to_qiskit(circuit: Circuit) -> QuantumCircuit:
    """Convert to a Qiskit circuit, whose `parameters` are the inputs x[i], then the params θ[i].

    `repeat_until` becomes a `while` loop, which has no bound. A Qiskit circuit cannot hold angle
    noise or readout error, so they are refused.
    """
    if not isinstance(circuit, Circuit):
        raise TypeError(f"to_qiskit takes a Circuit, got {type(circuit).__name__}")
    gates = [entry for entry in walk(circuit.instructions) if isinstance(entry, Gate)]
    if any(circuit.readout_error) or any(gate.angle_noise and gate.angles for gate in gates):
        raise ValueError(
            "a Qiskit circuit cannot hold angle noise or readout error; "
            "convert the circuit without them, and give Aer a NoiseModel"
        )
    writer = _Writer(circuit)
    writer.write(circuit.instructions)
    # A symbol that no gate uses keeps its place in `parameters` through the global phase.
    used = set(writer.result.parameters)
    for vector in writer.vectors.values():
        writer.result.global_phase += sum(0 * symbol for symbol in vector if symbol not in used)
    return writer.result


class _Writer:
    def __init__(self, circuit: Circuit) -> None:
        self.result = QuantumCircuit(circuit.n_qubits, circuit.n_bits)
        self.vectors = {
            "inputs": ParameterVector("x", circuit.n_inputs),
            "params": ParameterVector("θ", circuit.n_params),
        }
        self.touched: set[int] = set()

    def write(self, instructions: Iterable[Instruction]) -> None:
        for entry in instructions:
            if isinstance(entry, Gate):
                self.gate(entry)
            elif isinstance(entry, Block):
                self.block(entry)
            elif isinstance(entry, Measure):
                self.result.measure(entry.wires[0], entry.bit)
            elif entry.channel == RESET:
                self.result.reset(entry.wires[0])
                self.touched -= set(entry.wires)
                continue
            else:
                self.result.append(Kraus(list(entry.channel.operators.array)), entry.wires)
            self.touched.update(entry.wires)

    def gate(self, gate: Gate) -> None:
        angles = [to_expression(angle, self.vectors) for angle in gate.angles]
        standard = gate.definition == STANDARD.get(gate.name)
        if standard and not gate.wires:
            self.result.global_phase += -angles[0] if gate.inverted else angles[0]
            return
        n_extra = len(gate.control_values) - gate.definition.n_controls
        extra, own = gate.control_values[:n_extra], gate.control_values[n_extra:]
        if standard:
            op = CLASSES[gate.name](*angles, **({} if all(own) else {"ctrl_state": _number(own)}))
        else:
            op = self.special(gate, angles)
        if gate.inverted:
            op = op.inverse()
        if extra:
            # Annotated, a controlled matrix is left for the transpiler to synthesise.
            op = op.control(n_extra, ctrl_state=_number(extra), annotated=not standard)
        self.result.append(op, gate.wires, copy=False)

    def special(self, gate: Gate, angles: list[Any]) -> Any:
        factor, *others = gate.definition.factors
        if not others and not gate.definition.n_controls:
            if gate.prepared and self.touched.isdisjoint(gate.wires):
                return library.StatePreparation(gate.prepared.array)
            if isinstance(factor, Constant):
                array = factor.array
                return library.UnitaryGate(array if array.ndim == 2 else preparing(array))
            if gate.name == "rotate":
                ((letters, weight),) = factor.strings
                return library.PauliEvolutionGate(Pauli(letters[::-1]), angles[0] * weight / 2)
        raise ValueError(f"gate {gate.name} has a definition of its own, which Qiskit lacks")

    def block(self, block: Block) -> None:
        condition = block.condition
        if block.attempts is not None:
            self.body(block.body)
            with self.result.while_loop(self.test(condition, not condition.negated)):
                self.body(block.body)
            return
        with self.result.if_test(self.test(condition, condition.negated)) as otherwise:
            self.body(block.body)
        if block.otherwise:
            with otherwise:
                self.body(block.otherwise)

    def body(self, instructions: Iterable[Instruction]) -> None:
        self.touched.update(range(self.result.num_qubits))
        self.write(instructions)

    def test(self, condition: Condition, negated: bool) -> Any:
        bits = [self.result.clbits[bit] for bit in condition.bits]
        if len(bits) == 1:
            return bits[0], bool(condition.value) != negated
        if bits == list(register := self.result.cregs[0]):
            value = condition.value
            return expr.not_equal(register, value) if negated else (register, value)
        each = [b if condition.value >> i & 1 else expr.logic_not(b) for i, b in enumerate(bits)]
        every = reduce(expr.logic_and, each)
        return expr.logic_not(every) if negated else every


def _number(bits: Iterable[int]) -> int:
    return sum(bit << i for i, bit in enumerate(bits))
