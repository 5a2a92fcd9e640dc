import jax
import numpy as np
import pytest

pytest.importorskip("qiskit")

from qiskit import QuantumCircuit
from qiskit.circuit import (
    AnnotatedOperation,
    ControlModifier,
    Gate,
    InverseModifier,
    Parameter,
    ParameterVector,
    PowerModifier,
    library,
)
from qiskit.circuit.classical import types
from qiskit.quantum_info import (
    Operator,
    SparseObservable,
    SparsePauliOp,
    Statevector,
    random_clifford,
    random_statevector,
    random_unitary,
)
from qiskit_reference import GATES, aer, assert_same_state, gate, scrambled

from qjax import pauli_sum
from qjax.circuits import expval, statevector
from qjax.interop import from_qiskit

pytestmark = pytest.mark.usefixtures("x64")

FORMS = {
    "plain": lambda op: op,
    "inverse": lambda op: op.inverse(),
    "annotated inverse": lambda op: AnnotatedOperation(op, InverseModifier()),
    "controlled": lambda op: op.control(1, annotated=False),
    "open controls": lambda op: op.control(2, ctrl_state=1, annotated=False),
    "annotated control": lambda op: AnnotatedOperation(op, ControlModifier(2, ctrl_state=2)),
}


def on_random_wires(ops, n=6, seed=0):
    rng, circuit = np.random.default_rng(seed), scrambled(n)
    for op in ops:
        circuit.append(op, rng.permutation(n)[: op.num_qubits].tolist())
    return circuit


def random_circuit(seed, n, size):
    rng = np.random.default_rng(seed)
    forms = list(FORMS.values())
    ops = [forms[rng.integers(6)](gate(name, rng)) for name in rng.choice(list(GATES), size)]
    circuit = on_random_wires([op for op in ops if op.num_qubits <= n], n, seed)
    circuit.global_phase = rng.normal()
    return circuit


@pytest.mark.parametrize("form", FORMS)
def test_every_standard_gate(form):
    rng = np.random.default_rng(0)
    assert_same_state(on_random_wires(FORMS[form](gate(name, rng)) for name in GATES))


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", GATES)
def test_each_standard_gate_alone(name, form):
    assert_same_state(on_random_wires([FORMS[form](gate(name, np.random.default_rng(1)))]))


@pytest.mark.parametrize(
    "seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 40))]
)
def test_random_circuits(seed):
    assert_same_state(random_circuit(seed, n=2 + 3 * seed % 10, size=60))


def parametric_qft():
    circuit = QuantumCircuit(4)
    for qubit, angle in enumerate(ParameterVector("a", 4)):
        circuit.ry(angle, qubit)
    circuit.append(library.QFTGate(4), [2, 0, 3, 1])
    return circuit


COST = SparsePauliOp(["ZZII", "IZZI", "ZIIZ", "IIZI", "IIII"], [1, -0.5, 0.7, 0.3, 2])
LIBRARY = {
    "efficient_su2": lambda: library.efficient_su2(4, reps=2),
    "real_amplitudes": lambda: library.real_amplitudes(4, reps=2),
    "zz_feature_map": lambda: library.zz_feature_map(4),
    "qaoa_ansatz": lambda: library.qaoa_ansatz(COST, reps=2),
    "qft": parametric_qft,
}


@pytest.mark.parametrize("name", LIBRARY)
def test_library_in_state_and_gradient(name):
    source = LIBRARY[name]()
    circuit = from_qiskit(source)
    assert_same_state(source, circuit)
    labels, weights = ["IXYZ", "ZZII", "XIIX", "IIYI"], [0.8, -1.1, 0.6, 0.4]
    params = np.random.default_rng(0).uniform(-2, 2, source.num_parameters)

    def energy(values):
        state = Statevector(source.assign_parameters(values))
        return state.expectation_value(SparsePauliOp(labels, weights)).real

    steps = 1e-6 * np.eye(len(params))
    expected = [(energy(params + step) - energy(params - step)) / 2e-6 for step in steps]
    gradient = jax.grad(lambda p: expval(circuit, pauli_sum(labels, weights), p))(params)
    assert np.abs(expected).max() > 0.05
    np.testing.assert_allclose(gradient, expected, 0, 1e-7)


def test_expressions():
    x, y = Parameter("x"), Parameter("y")
    angles = [
        *(2 - x, 2 / x, 2**x, x**2, x**y, x / y, -x, x - x, (x - np.pi) * (y - np.pi) * 2),
        *(1 - (x * y).sin(), 3 / (1 + y.cos()), 2 ** (x + y), (x + 1) ** (y - 2), y - x * y),
        *(x.tan() - y.arcsin(), x.arccos() / y.arctan(), (x - 2).abs().log(), (-x).exp()),
        *((x - 2).sign() * y, x.conjugate(), (x + y).subs({x: y * y}), (x**3 * y).gradient(x)),
    ]
    source = QuantumCircuit(2, global_phase=x * y)
    for i, angle in enumerate(angles):
        source.ry(angle, i % 2)
        source.rzx(0.4, i % 2, 1 - i % 2)
    assert_same_state(source)


def test_inputs_keep_the_order_given():
    a, b, c, d = map(Parameter, "abcd")
    source = QuantumCircuit(2)
    source.u(a, b, c, 0)
    source.cry(d * a, 0, 1)
    circuit = from_qiskit(source, inputs=[d, "b"])
    assert (circuit.n_params, circuit.n_inputs) == (2, 2)
    expected = Statevector(source.assign_parameters([0.1, 0.2, 0.3, 0.4]))
    np.testing.assert_allclose(
        statevector(circuit, [0.1, 0.3], inputs=[0.4, 0.2]), expected, 0, 1e-10
    )
    with pytest.raises(ValueError, match="inputs: e is repeated, or is not a parameter"):
        from_qiskit(source, inputs="e")


def test_unused_bits_and_parameters_count():
    source = QuantumCircuit(1, 3)
    source.barrier()
    source.delay(Parameter("t"), 0)
    circuit = from_qiskit(source)
    assert (circuit.instructions, circuit.n_params, circuit.n_bits) == ((), 1, 3)


def test_many_controls_stay_one_gate():
    source = scrambled(8)
    source.mcx([0, 2, 3, 4, 5, 6, 7], 1, ctrl_state="0110101")
    source.mcp(Parameter("a"), [7, 1, 2, 3, 4], 0)
    source.append(library.RYGate(0.3).control(4, ctrl_state=5, annotated=False), range(5))
    source.append(library.C3XGate(), [5, 1, 0, 2])
    circuit = from_qiskit(source)
    assert [len(g.controls) for g in circuit.instructions[8:]] == [7, 5, 4, 3]
    assert_same_state(source, circuit)


def block(angle, name="block"):
    body = QuantumCircuit(2, name=name, global_phase=angle / 3)
    body.ry(angle, 0)
    body.cx(0, 1)
    body.s(1)
    return body.to_gate()


class OnlyMatrix(Gate):
    def __init__(self):
        super().__init__("only_matrix", 1, [])

    def __array__(self, dtype=None, copy=None):
        return random_unitary(2, seed=5).data


def test_the_rest_of_the_library():
    matrix = library.UnitaryGate(random_unitary(4, seed=0))
    modifiers = [ControlModifier(1, 0), InverseModifier(), PowerModifier(2), ControlModifier(1)]
    ops = [
        matrix,
        matrix.control(2, ctrl_state=2, annotated=True),
        library.UnitaryGate(random_unitary(2, seed=1)).control(2, ctrl_state=1, annotated=False),
        library.PermutationGate([2, 0, 4, 1, 3]),
        library.QFTGate(3).inverse(),
        library.MCMTGate(library.RYGate(0.4), 2, 3, ctrl_state=1),
        library.DiagonalGate(np.exp(1j * np.arange(8) ** 2)),
        library.PauliGate("XYZ"),
        library.UCRYGate([0.1, 0.5, 0.9, 1.7]),
        library.CUGate(0.1, 0.2, 0.3, 0.4, ctrl_state=0),
        random_clifford(3, seed=0),
        block(0.7).control(2, ctrl_state=2, annotated=False),
        AnnotatedOperation(block(0.3), modifiers),
        AnnotatedOperation(block(0.5), [PowerModifier(0.3), PowerModifier(-2)]),
        OnlyMatrix(),
    ]
    assert_same_state(on_random_wires(ops))


@pytest.mark.parametrize("annotated", [False, True])
def test_a_controlled_gate_of_ones_own_follows_assignments(annotated):
    a, b = Parameter("a"), Parameter("b")
    source = on_random_wires([block(a).control(1, annotated=annotated)], 3)
    for angle, value in ((b, 0.4), (2 * a, 0.8)):
        changed = source.assign_parameters({a: angle})
        expected = Statevector(on_random_wires([block(value).control(1, annotated=False)], 3))
        np.testing.assert_allclose(statevector(from_qiskit(changed), [0.4]), expected, 0, 1e-10)
    assert_same_state(source.assign_parameters([0.4]))


def test_a_standard_name_does_not_make_a_standard_gate():
    ops = [block(0.7, "cx"), block(0.2, "swap"), block(0.9, "barrier"), block(0.4, "kraus")]
    assert_same_state(on_random_wires(ops, 3))


def test_state_preparation():
    source = QuantumCircuit(6)
    source.initialize(random_statevector(4, seed=0), [3, 1])
    source.prepare_state(random_statevector(4, seed=1), [4, 0])
    source.initialize("r", 2)
    source.prepare_state(1, [5])
    # These find their wires in use, where it matters which unitary prepares the state.
    source.prepare_state(random_statevector(4, seed=2), [1, 4])
    source.append(library.StatePreparation(random_statevector(4, seed=3)).inverse(), [0, 2])
    circuit = from_qiskit(source)
    assert sum(getattr(g, "name", "") == "prepare" for g in circuit.instructions) == 2
    assert_same_state(source, circuit)


def test_commuting_evolution_is_native_and_exact():
    h = SparsePauliOp(["XYI", "YXI", "ZZZ", "III"], [0.3, -0.7, 1.1, 0.5])
    time = Parameter("t")
    source = on_random_wires([library.PauliEvolutionGate(h, 2 * time)], 4)
    assert [g.name for g in from_qiskit(source).instructions[4:]] == [
        *["rotate"] * 3,
        "global_phase",
    ]
    source.append(library.PauliEvolutionGate(SparseObservable("+1Z"), time), [1, 3, 0])
    assert_same_state(source)


def test_other_evolution_is_the_product_formula_that_aer_runs():
    source = scrambled(2)
    source.append(library.PauliEvolutionGate(SparsePauliOp(["XI", "ZY"]), 0.8), [0, 1])
    state = statevector(from_qiskit(source))
    assert np.abs(state - Statevector(source).data).max() > 0.1
    source.save_statevector()
    np.testing.assert_allclose(state, aer(source).get_statevector(), 0, 1e-10)


def test_for_loops_and_boxes_unroll():
    source, expected = scrambled(2), scrambled(2)
    with source.for_loop([1, 3, 4]) as i, source.box():
        source.rx(i * 0.3, 1)
        source.cx(1, 0)
    for i in (1, 3, 4):
        expected.rx(i * 0.3, 1)
        expected.cx(1, 0)
    assert_same_state(expected, from_qiskit(source))


def test_the_matrix_is_qiskits_on_any_initial_state():
    source = random_circuit(7, n=3, size=20)
    columns = statevector(from_qiskit(source), initial_state=np.eye(8))
    np.testing.assert_allclose(columns.T, Operator(source).data, 0, 1e-10)


def add_break(circuit):
    with circuit.for_loop(range(2)):
        circuit.break_loop()


def add_variable_test(circuit):
    with circuit.if_test(circuit.add_input("flag", types.Bool())):
        circuit.x(0)


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda c: c.append(Gate("mystery", 1, []), [0]), r"instruction 1 \(mystery\).*no def"),
        (lambda c: c.append(Gate("x", 1, []), [0]), r"instruction 1 \(x\).*no definition"),
        (lambda c: c.save_statevector(), "save_statevector"),
        (lambda c: c.add_var("flag", True), "store"),
        (lambda c: c.rx(np.inf, 0), r"\(rx\): an angle must be finite"),
        (lambda c: c.rx(1j * Parameter("a"), 0), r"\(rx\): an angle must be a real"),
        (
            lambda c: c.append(library.UnitaryGate(np.ones((2, 2)), check_input=False), [0]),
            r"\(unitary\).*not unitary",
        ),
        (
            lambda c: c.append(block(Parameter("a")).power(0.5, annotated=True), [0, 1]),
            "power 0.5 of a gate with parameters",
        ),
        (add_break, "break_loop"),
        (add_variable_test, r"\(if_else\).*flag"),
    ],
)
def test_what_is_not_supported_is_named(add, message):
    source = QuantumCircuit(2)
    source.h(0)
    add(source)
    with pytest.raises(ValueError, match=message):
        from_qiskit(source)


def test_wrong_arguments():
    with pytest.raises(TypeError, match="takes a QuantumCircuit, got str"):
        from_qiskit("OPENQASM 2.0;")
    with pytest.raises(ValueError, match="no qubits"):
        from_qiskit(QuantumCircuit())
