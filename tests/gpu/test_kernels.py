"""The Pallas kernels against the XLA path: interpreted on a CPU, and compiled on a card."""

import dataclasses

import jax
import numpy as np
import pytest
import reference
from circuit_reference import random_circuit
from marks import slow

import qjax
from qjax.numerics import pallas, plan

# With few registers and narrow blocks, small problems take every route through the kernels.
KERNELS = dataclasses.replace(
    plan.KERNELS,
    kernels="interpreted" if jax.default_backend() == "cpu" else "compiled",
    register_bits=1,
    block_widths=(2,),
    solo_qubits=10,
    row_bits=7,
    shared_bytes=2**15,
)


@pytest.fixture
def both(monkeypatch):
    """A function's results with kernels, and then without."""
    launch, launches = pallas.launch, []
    monkeypatch.setattr(pallas, "launch", lambda *args: launches.append(1) or launch(*args))

    def run(function, *args):
        with plan.using(KERNELS):
            ours = jax.block_until_ready(jax.jit(function)(*args))
        assert launches
        with plan.using(plan.GPU):
            return ours, jax.jit(function)(*args)

    return run


def draw(labels, batch, scale=1):
    return np.float32(scale * np.random.default_rng(batch).normal(size=(batch, len(labels))))


@pytest.mark.parametrize(("n", "batch"), [(2, 67), slow(1, 3), slow(4, 5)])
def test_gibbs_states_and_their_gradients(both, n, batch):
    labels = reference.model("x", n)
    weights = np.random.default_rng(n).normal(size=(batch, 2**n)).astype(np.float32)

    def run(x):
        values, pull = jax.vjp(lambda x: qjax.thermal_log_probs(qjax.pauli_sum(labels, x)), x)
        return values, pull(weights)[0]

    (values, gradient), (expected, slopes) = both(run, draw(labels, batch))
    np.testing.assert_allclose(values, expected, atol=1e-4)
    assert reference.relative_error(gradient, slopes) < 1e-5


def test_log_z_and_forward_mode_with_a_field_on_some_qubits(both):
    labels = ["II", "ZZ", "IZ", "IX"]

    def run(x):
        return jax.jvp(lambda x: qjax.entropy(qjax.pauli_sum(labels, x)), (x,), (x[::-1],))

    np.testing.assert_allclose(*both(run, draw(labels, 3)), atol=1e-5)


def test_rare_states_keep_their_digits_and_huge_or_bad_entries_harm_no_other(both):
    labels, rare = ["ZI", "IZ", "XI", "IX"], [12, -9, 1e-3, -1e-2]
    each = [np.diag([1, -1]) * z + np.array([[0, x], [x, 0]]) for z, x in (rare[::2], rare[1::2])]
    expected = np.log(np.kron(*map(reference.probs, each)))
    for neighbour in (np.nan, 1e6):
        x = np.float32([rare, [neighbour] * 4])
        ours, theirs = both(lambda x: qjax.thermal_log_probs(qjax.pauli_sum(labels, x)), x)
        np.testing.assert_allclose(ours[0], expected, atol=1e-4)
        np.testing.assert_allclose(ours[1], theirs[1], atol=1e-4)


REAL = ("ry", "rz", "cx", "h")


@pytest.mark.parametrize(
    ("n", "count", "batch", "names"),
    [(3, 8, 3, REAL), (5, 6, 131, None), (10, 12, 1, None), slow(11, 40, 3, None)],
    ids=["in shared memory", "a pass a step", "blocks with parameters", "larger"],
)
def test_circuits_and_their_gradients(both, n, count, batch, names):
    circuit, exact = random_circuit(n, n, count, *[names] if names else [])
    rng = np.random.default_rng(n)
    params, weights = np.float32(rng.normal(size=(batch, 5))), np.float32(rng.normal(size=2**n))

    def run(params):
        state, pull = jax.vjp(lambda p: qjax.statevector(circuit, p), params)
        return state, pull(weights * state.conj() + weights)[0]

    (state, gradient), (expected, slopes) = both(run, params)
    np.testing.assert_allclose(state, expected, atol=2e-6)
    np.testing.assert_allclose(state[-1], exact(params[-1]), atol=2e-6)
    assert reference.relative_error(gradient, slopes) < 1e-5


def test_a_program_for_the_cpu_runs_without_them():
    def run(x):
        return qjax.thermal_probs(qjax.ising(z=x, x=x)), qjax.probs(random_circuit(0, 2, 9)[0], x)

    x = jax.device_put(np.linspace(0, 1, 5, dtype=np.float32), jax.devices("cpu")[0])
    with plan.using(plan.KERNELS):
        for probs in jax.jit(run)(x):
            assert probs.sum() == pytest.approx(1, abs=1e-5)
