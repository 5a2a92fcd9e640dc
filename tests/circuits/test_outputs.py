import jax
import jax.numpy as jnp
import numpy as np
import pytest
from circuit_reference import expectation, random_circuit, slopes
from numpy.testing import assert_allclose
from scipy.special import xlogy

import qjax
from qjax import Circuit

CIRCUIT, REFERENCE = random_circuit(11, 4, 40)
PARAMS = np.random.default_rng(11).normal(size=(3, 5))
LABELS, WEIGHTS = ["ZIZI", "XYIZ", "IIYI", "IIII"], np.array([0.5, -1.0, 2.0, 0.25])
BELL = Circuit(2).add("h", 0).add("cx", (0, 1))


def energy(params):
    return qjax.expval(CIRCUIT, qjax.pauli_sum(LABELS, WEIGHTS), params)


def exact_energy(params):
    return expectation(REFERENCE(params), LABELS, WEIGHTS)


def test_qubit_0_is_the_lowest_bit():
    circuit = Circuit(3).add("x", 0)
    assert qjax.probs(circuit).argmax() == 1
    assert qjax.sample(circuit, shots=2, key=jax.random.key(0)).tolist() == [[1, 0, 0]] * 2
    assert qjax.expval(circuit, qjax.pauli_sum(["IIZ"], [1])) == -1
    assert qjax.probs(circuit.add("swap", (0, 2))).argmax() == 4


def test_a_controlled_global_phase_is_kept():
    circuit = Circuit(1).add("h", 0).add("global_phase", (), np.pi, controls=0).add("h", 0)
    assert_allclose(qjax.probs(circuit), [0, 1], atol=1e-6)


def test_the_slope_of_a_controlled_rotation():
    circuit = Circuit(2).add("h", 0).add("cry", (0, 1), *qjax.parameters(1))
    slope = jax.grad(lambda p: qjax.expval(circuit, qjax.pauli_sum(["IX"], [1]), p))
    assert_allclose(slope(jnp.array([np.pi / 2])), [-0.353553], atol=2e-6)


def test_marginals_and_reduced_states(x64):
    amplitudes = REFERENCE(PARAMS[0]).reshape(2, 2, 2, 2)
    rho = np.einsum("abcd,ebcf->dafe", amplitudes, amplitudes.conj()).reshape(4, 4)
    assert_allclose(qjax.density_matrix(CIRCUIT, PARAMS, wires=(3, 0))[0], rho, atol=1e-12)
    assert_allclose(qjax.probs(CIRCUIT, PARAMS, wires=(3, 0))[0], rho.diagonal().real, atol=1e-12)


def test_many_operators_broadcast_against_the_batch(x64):
    batched = qjax.pauli_sum(LABELS, np.outer([1, -2], WEIGHTS)[:, None])
    values = qjax.expval(CIRCUIT, [batched, qjax.pauli_sum(["IIYI", "XXXX"], [1, 3])], PARAMS)
    assert values.shape == (2, 3, 2)
    assert_allclose(values[1, :, 0], [-2 * exact_energy(p) for p in PARAMS], atol=1e-12)
    other = [expectation(REFERENCE(p), ["IIYI", "XXXX"], [1, 3]) for p in PARAMS]
    assert_allclose(values[..., 1], [other, other], atol=1e-12)
    by_weights = jax.grad(lambda w: qjax.expval(CIRCUIT, qjax.pauli_sum(LABELS, w), PARAMS[0]))
    each = [expectation(REFERENCE(PARAMS[0]), [label], [1]) for label in LABELS]
    assert_allclose(by_weights(WEIGHTS), each, atol=1e-12)


def test_initial_states_broadcast_and_have_gradients(x64):
    def first(angles):
        return jnp.exp(1j * angles[0] * jnp.arange(16)) * jnp.sin(angles[1] + jnp.arange(16))

    def state(angles):
        return first(angles) / jnp.linalg.norm(first(angles))

    angles = np.array([0.3, 1.0])
    starts = np.stack([state(angles), np.eye(16)[5]])
    states = qjax.statevector(CIRCUIT, PARAMS, initial_state=starts[:, None])
    assert_allclose(states, [[REFERENCE(p, s) for p in PARAMS] for s in starts], atol=1e-12)
    ours = jax.grad(lambda a: qjax.probs(CIRCUIT, PARAMS[0], initial_state=state(a))[3])(angles)
    exact = slopes(lambda a: abs(REFERENCE(PARAMS[0], np.asarray(state(a)))[3]) ** 2, angles)
    assert_allclose(ours, exact, atol=1e-7)


def test_forward_mode_and_second_derivatives(x64):
    point = PARAMS[0]
    assert_allclose(jax.jacfwd(energy)(point), slopes(exact_energy, point), atol=1e-7)
    exact = slopes(lambda p: slopes(exact_energy, p, 1e-4), point, 1e-4)
    assert_allclose(jax.jit(jax.hessian(energy))(point), exact, atol=2e-5)
    assert_allclose(jax.jit(jax.jacrev(jax.grad(energy)))(point), exact, atol=2e-5)


def test_vmap_and_a_long_batch_in_float32():
    params = np.random.default_rng(12).normal(size=(3, 3001, 5)).astype(np.float32)
    values, gradients = jax.jit(jax.vmap(jax.vmap(jax.value_and_grad(energy))))(params)
    assert values.dtype == gradients.dtype == np.float32
    for entry in (0, 0), (1, 1500), (2, 3000):
        point = params[entry].astype(float)
        assert_allclose(values[entry], exact_energy(point), atol=1e-5)
        assert_allclose(gradients[entry], slopes(exact_energy, point), atol=5e-5)


def test_a_circuit_passes_through_jit_and_a_batched_branch():
    def run(circuit, params, flag):
        return jax.lax.cond(flag, lambda: qjax.probs(circuit, params), lambda: jnp.zeros(16))

    values = jax.jit(jax.vmap(run, (None, 0, 0)))(CIRCUIT, PARAMS, np.array([True, False, True]))
    assert_allclose(values[2], abs(REFERENCE(PARAMS[2])) ** 2, atol=1e-5)
    assert not values[1].any()


def test_a_bad_traced_entry_harms_no_other():
    params = PARAMS.copy()
    params[1, 2] = np.nan
    values = jax.jit(energy)(params)
    assert np.isnan(values[1])
    assert_allclose(values[::2], [exact_energy(p) for p in PARAMS[::2]], atol=1e-5)
    blank = jax.jit(lambda s: qjax.probs(BELL, initial_state=s))(np.diag([1.0, 0, 1, 1]))
    assert np.isnan(blank).any(1).tolist() == [False, True, False, False]


def test_empty_batches_and_circuits():
    assert qjax.statevector(CIRCUIT, np.zeros((0, 5))).shape == (0, 16)
    assert qjax.probs(Circuit(2)).tolist() == [1, 0, 0, 0]
    assert qjax.expval(Circuit(2), qjax.pauli_sum(["ZZ"], [2])) == 2


def test_entanglement_of_a_bell_pair():
    assert_allclose(qjax.entanglement_entropy(BELL, wires=0), np.log(2), atol=1e-6)
    assert_allclose(qjax.negativity(BELL, wires=0), 0.5, atol=1e-6)
    werner = BELL.channel(qjax.depolarising(0.2, 2), (0, 1))
    assert_allclose(qjax.negativity(werner, wires=0), (3 * 0.8 - 1) / 4, atol=1e-6)


def exact_entropy(params):
    weights = np.linalg.svd(REFERENCE(params).reshape(2, 8), compute_uv=False) ** 2
    return -xlogy(weights, weights).sum()


def exact_negativity(params, kept):
    amplitudes = REFERENCE(params).reshape(-1, 2 ** (kept - 1), 2)
    transposed = np.einsum("rab,rcd->adcb", amplitudes, amplitudes.conj()).reshape(2**kept, -1)
    return (abs(np.linalg.eigvalsh(transposed)).sum() - 1) / 2


@pytest.mark.parametrize(
    ("ours", "exact"),
    [
        (lambda p: qjax.entanglement_entropy(CIRCUIT, p, wires=(0, 1, 2)), exact_entropy),
        (lambda p: qjax.negativity(CIRCUIT, p, wires=0), lambda p: exact_negativity(p, 4)),
        (
            lambda p: qjax.negativity(CIRCUIT, p, wires=0, others=(1, 2)),
            lambda p: exact_negativity(p, 3),
        ),
    ],
)
def test_entanglement_and_two_derivatives(x64, ours, exact):
    def with_slope(p):
        value, gradient = jax.value_and_grad(ours)(p)
        return gradient, (value, gradient)

    point = PARAMS[0]
    hessian, (value, gradient) = jax.jit(jax.jacfwd(with_slope, has_aux=True))(point)
    assert value > 0.01
    assert_allclose(value, exact(point), atol=1e-12)
    assert_allclose(gradient, slopes(exact, point), atol=1e-7)
    assert_allclose(hessian, slopes(lambda p: slopes(exact, p, 1e-4), point, 1e-4), atol=1e-4)


def test_entropy_slopes_at_product_and_bell_states():
    circuit = Circuit(2).add("ry", 0, *qjax.parameters(1)).add("cx", (0, 1))

    def entropy(p):
        return qjax.entanglement_entropy(circuit, p, wires=0)

    assert_allclose(jax.grad(entropy)(jnp.zeros(1)), 0, atol=1e-5)
    assert_allclose(jax.hessian(entropy)(jnp.array([np.pi / 2])), -1, atol=1e-4)


def test_the_quantum_fisher_matrix(x64):
    state, change = REFERENCE(PARAMS[1]), slopes(REFERENCE, PARAMS[1])
    along = state.conj() @ change
    exact = 4 * (change.conj().T @ change - np.outer(along.conj(), along)).real
    assert_allclose(qjax.quantum_fisher(CIRCUIT, PARAMS)[1], exact, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: qjax.probs(CIRCUIT), r"needs params of shape \(..., 5\)"),
        (lambda: qjax.probs(CIRCUIT, np.zeros(4)), r"params must have shape \(..., 5\)"),
        (lambda: qjax.probs(CIRCUIT, np.full(5, np.inf)), "params must be finite"),
        (lambda: qjax.probs(CIRCUIT, PARAMS, initial_state=np.eye(16)), "must broadcast"),
        (lambda: qjax.probs(BELL, initial_state=np.zeros(4)), "norm of initial_state"),
        (lambda: qjax.probs(BELL, wires=2), "wire 2 is out of range"),
        (lambda: qjax.probs("bell"), "must be a qjax.Circuit"),
        (lambda: qjax.expval(BELL, qjax.pauli_sum(["Z"], [1])), "h has 1 qubits"),
        (lambda: qjax.statevector(BELL.measure(0).add("h", 0)), "measures wire 0 midway"),
        (lambda: qjax.statevector(BELL.reset(1)), "resets wire 1"),
        (lambda: qjax.statevector(CIRCUIT.with_noise(angle=0.1), PARAMS), "angle noise"),
        (lambda: qjax.probs(BELL.measure(0).when(0, 1, BELL)), "only sample"),
        (lambda: qjax.statevector(Circuit(40)), "cannot fit"),
        (lambda: qjax.probs(Circuit(26), np.zeros((10**5, 0))), "needs about"),
        (lambda: qjax.density_matrix(Circuit(22)), "density matrix of 22 qubits"),
        (lambda: qjax.sample(BELL, np.zeros((10**5, 0)), shots=10**9, key=None), "shots"),
    ],
)
def test_bad_calls_are_refused(call, message):
    with pytest.raises((ValueError, TypeError, MemoryError), match=message):
        call()


def test_final_measurements_leave_the_state():
    assert_allclose(qjax.statevector(BELL.measure((0, 1))), qjax.statevector(BELL))


@pytest.mark.parametrize("derivative", [jax.jacrev, jax.jacfwd])
def test_an_input_at_an_infinite_slope_leaves_the_parameters_gradient_finite(derivative):
    (a, b), (x, y, z) = qjax.parameters(2), qjax.inputs(3)
    angle = a * x.arcsin() + b.sqrt() + y.sqrt() + z**3 + a**3 + y**b

    def value(params):
        circuit = Circuit(1).add("ry", 0, angle)
        return qjax.expval(circuit, qjax.pauli_sum(["Z"], [1]), params, inputs=[1.0, 0.0, -0.5])

    total = -0.3 * np.pi / 2 + 0.5 - 0.125 - 0.027
    expected = -np.sin(total) * np.array([np.pi / 2 + 0.27, 1])
    assert_allclose(derivative(value)(jnp.array([-0.3, 0.25])), expected, atol=1e-5)


def test_mapping_over_nothing_gives_nothing():
    assert jax.vmap(energy)(jnp.zeros((0, 5))).shape == (0,)


def test_the_entropy_has_a_second_derivative_inside_a_scan():
    circuit = Circuit(2).add("ry", 0, *qjax.parameters(1)).add("cx", (0, 1))

    def entropy(angle):
        return qjax.entanglement_entropy(circuit, angle[None], wires=0)

    def exact(angle):
        return jax.scipy.special.entr(
            jnp.stack([jnp.cos(angle / 2), jnp.sin(angle / 2)]) ** 2
        ).sum()

    def curvature(function):
        return jax.jit(lambda angle: jax.jvp(jax.grad(function), (angle,), (1.0,))[1])(0.8)

    ours = curvature(lambda angle: jax.lax.map(entropy, angle[None])[0] ** 2)
    assert_allclose(ours, curvature(lambda angle: exact(angle) ** 2), rtol=1e-4)
