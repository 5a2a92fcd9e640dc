import numpy as np
import pytest

pytest.importorskip("qiskit")

from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter, library
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.quantum_info import DensityMatrix, Pauli, SparseObservable, SparsePauliOp, Statevector
from qiskit_aer.primitives import SamplerV2
from qiskit_reference import assert_same_counts

import qjax.interop.estimator
from qjax.interop import Estimator, Sampler

H = SparsePauliOp(["XY", "ZI", "II"], [0.5, -1.2, 0.3])


def ansatz():
    circuit = library.real_amplitudes(2, reps=1)
    circuit.rx(0.3, 0)
    return circuit


def values(*shape):
    return np.random.default_rng(0).uniform(-3, 3, (*shape, 4))


def evs(*pub, **options):
    return Estimator(**options).run([pub]).result()[0].data.evs


def assert_estimates_match(pubs):
    ours, theirs = (e.run(pubs).result() for e in (Estimator(), StatevectorEstimator()))
    assert ours.metadata == theirs.metadata
    for found, expected in zip(ours, theirs, strict=True):
        assert (found.data.shape, found.metadata) == (expected.data.shape, expected.metadata)
        np.testing.assert_allclose(found.data.evs, expected.data.evs, 0, 1e-10, strict=True)
        np.testing.assert_array_equal(found.data.stds, expected.data.stds, strict=True)


def test_pubs_broadcast_as_in_qiskit():
    circuit = ansatz()
    circuit.metadata = {"name": "ansatz"}
    backwards = dict(reversed(list(zip(circuit.parameters, values(3).T, strict=True))))
    assert_estimates_match(
        [
            (circuit, H, values()),
            (circuit, H, (values() + 1).tolist()),
            (circuit, [[H], ["ZZ"]], values(3)),
            (circuit, [Pauli("-XX"), {"IZ": 2.0}, H], values(2, 3)),
            (circuit, "YI", backwards),
            (circuit, H, values(0)),
            (circuit.assign_parameters(values()), [H, "ZZ"]),
        ]
    )


def test_idle_qubits_cost_nothing():
    wide = QuantumCircuit(100).compose(ansatz(), [70, 3])
    idle = SparsePauliOp.from_sparse_list([("ZZ", [5, 3], 1), ("XZ", [6, 70], 9)], 100)
    found = evs(wide, [H.apply_layout([70, 3], 100), idle], values())
    np.testing.assert_allclose(found, evs(ansatz(), [H, "ZI"], values()), 0, 1e-10)
    assert evs(QuantumCircuit(2), "XI") == 0


def test_projectors_and_resets():
    circuit = ansatz().assign_parameters(values())
    assert evs(circuit, SparseObservable("10")) == pytest.approx(abs(Statevector(circuit)[2]) ** 2)
    circuit.reset(0)
    assert evs(circuit, H) == pytest.approx(DensityMatrix(circuit).expectation_value(H).real)


def test_a_changed_circuit_is_converted_again():
    circuit, inner = ansatz(), QuantumCircuit(1)
    inner.ry(0.4, 0)
    circuit.append(inner.to_gate(), [1])
    first = circuit.parameters[0]

    def replace(i, **changes):
        circuit.data[i] = circuit.data[i].replace(**changes)

    for change in (
        lambda: None,
        lambda: replace(5, operation=library.RXGate(0.3 + 1e-8)),
        lambda: replace(5, qubits=[circuit.qubits[1]]),
        lambda: circuit.data[6].operation.definition.h(0),
        lambda: circuit.assign_parameters({first: 2 * first}, inplace=True),
        lambda: circuit.assign_parameters({first: Parameter("ω")}, inplace=True),
        lambda: circuit.unitary([[0, 1], [1, 0]], 0),
    ):
        change()
        assert_estimates_match([(circuit, H, values())])


def test_each_state_is_simulated_once(monkeypatch):
    batches, expval = [], qjax.interop.estimator.expval

    def counted(circuit, h, params):
        batches.append(len(params))
        return expval(circuit, h, params)

    monkeypatch.setattr(qjax.interop.estimator, "expval", counted)
    assert_estimates_match([(ansatz(), h, row) for h in (H, "ZZ") for row in values(8)])
    assert_estimates_match([(ansatz().assign_parameters(row), H) for row in values(8)])
    assert batches == [8, 8]


def test_training_loops_do_not_recompile(compilations):
    measured = ansatz().measure_all(inplace=False)

    def step(size):
        evs(ansatz(), size * H, values(size))
        evs(ansatz().assign_parameters(values() * size), H)
        Sampler().run([(measured, values(size))], shots=16)

    step(8)
    step(7)
    compilations.clear()
    for size in (5, 6, 7):
        step(size)
    assert not compilations


def test_precision_and_seeds():
    circuit, same = ansatz(), np.tile(values(), (2000, 1))
    exact = evs(circuit, H, values())
    pubs = [(circuit, H, same), (circuit, H, same, 0.5), (circuit, H, values(), 0)]
    results = Estimator(default_precision=9, seed=1).run(pubs, precision=0.1).result()
    for result, spread in zip(results, (0.1, 0.5, 0), strict=True):
        assert np.sqrt(np.mean((result.data.evs - exact) ** 2)) == pytest.approx(spread, rel=0.05)
        assert np.all(result.data.stds == spread)
    options = {"default_precision": 0.1, "run_options": {"seed_simulator": 1}}
    np.testing.assert_array_equal(evs(*pubs[0], options=options), results[0].data.evs)
    assert evs(circuit, H, values(), 0.1) != evs(circuit, H, values(), 0.1)


def test_float32():
    miss = abs(evs(ansatz(), H, values(), dtype="float32") - evs(ansatz(), H, values()))
    assert 1e-12 < miss < 1e-5


def test_bad_arguments():
    with pytest.raises(ValueError, match="inconsistent"):
        Estimator().run([(ansatz(), H, values()), (ansatz(), H, np.zeros(3))])
    with pytest.raises(ValueError, match="number of qubits"):
        evs(ansatz(), "ZZZ", values())
    with pytest.raises(ValueError, match="dtype"):
        Sampler(dtype="int8")
    with pytest.raises(ValueError, match="noise_model is not supported"):
        Sampler(options={"backend_options": {"noise_model": object()}})


def test_registers_are_packed_as_in_qiskit():
    wide, spare = ClassicalRegister(11, "wide"), ClassicalRegister(3, "spare")
    circuit = QuantumCircuit(QuantumRegister(4), spare, wide)
    circuit.rx(Parameter("a"), 0)
    circuit.x([1, 3])
    circuit.measure([0, 1, 2, 3], [wide[10], wide[1], wide[2], spare[2]])
    pubs = [(circuit, np.pi * np.eye(2, 3)), (circuit, [np.pi], 5), (circuit, [0.0], 5)]
    ours, theirs = (s.run(pubs, shots=7).result() for s in (Sampler(), StatevectorSampler()))
    for found, expected in zip(ours, theirs, strict=True):
        assert (found.data.shape, found.metadata) == (expected.data.shape, expected.metadata)
        assert list(found.data.items()) == list(expected.data.items())


def test_shots_are_seeded_and_independent():
    circuit = ansatz().measure_all(inplace=False)

    def shots(seed):
        results = Sampler(default_shots=4000, seed=seed).run([(circuit, values())] * 2).result()
        return np.array([result.data.meas.array[:, 0] for result in results])

    first = shots(3)
    assert np.array_equal(first, shots(3))
    assert not np.array_equal(first, shots(4))
    assert abs(np.corrcoef(first)[0, 1]) < 0.06
    expected = Statevector(ansatz().assign_parameters(values())).probabilities()
    np.testing.assert_allclose(np.bincount(first.ravel()) / first.size, expected, 0, 0.02)


def test_dynamic_circuits():
    circuit = QuantumCircuit(2, 2)
    circuit.ry(Parameter("a"), 0)
    circuit.measure(0, 0)
    with circuit.while_loop((0, 1)):
        circuit.rx(1.0, 1)
        circuit.h(0)
        circuit.measure(0, 0)
    circuit.measure(1, 1)
    samplers = Sampler(seed=0), SamplerV2(seed=0)
    results = [s.run([(circuit, [2.0], 4000)]).result()[0] for s in samplers]
    assert_same_counts(*(np.bincount(result.data.c.array[:, 0]) for result in results))
    with pytest.raises(ValueError, match="did not end in 2 iterations"):
        Sampler(max_iterations=2).run([(circuit, [2.0], 4000)])


def test_circuits_that_measure_nothing():
    circuit = QuantumCircuit(2, 1)
    circuit.x(0)
    job = Sampler().run([circuit], shots=3)
    assert job.done() and job.result()[0].data.c.get_counts() == {"0": 3}
    with pytest.warns(UserWarning, match="no classical register"):
        assert len(Sampler().run([QuantumCircuit(1)]).result()[0].data) == 0


@pytest.mark.parametrize("kind", ["estimator", "sampler"])
def test_qiskit_machine_learning_trains(kind):
    networks = pytest.importorskip("qiskit_machine_learning.neural_networks")
    features, trained = library.z_feature_map(2, reps=1), library.real_amplitudes(2, reps=1)
    parts = {
        "circuit": features.compose(trained),
        "input_params": features.parameters,
        "weight_params": trained.parameters,
    }
    if kind == "estimator":
        network = networks.EstimatorQNN(**parts, estimator=Estimator(), default_precision=0)
    else:
        network = networks.SamplerQNN(**parts, sampler=Sampler(seed=0))
    rng = np.random.default_rng(0)
    x, ideal = rng.uniform(0, 1.5, (8, 2)), rng.uniform(-1, 1, 4)
    targets, weights, losses = network.forward(x, ideal), ideal + 0.6, []
    for _ in range(25):
        errors = network.forward(x, weights) - targets
        losses.append(np.mean(errors**2))
        weights -= 0.15 * np.einsum("so,sow->w", errors, network.backward(x, weights)[1])
    assert losses[-1] < losses[0] / 10
