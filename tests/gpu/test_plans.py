"""A GPU's plan changes the speed and the memory, never the answer."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest
import reference
from circuit_reference import random_circuit
from marks import slow

import qjax
from qjax.numerics import plan


@pytest.mark.parametrize(
    ("kind", "n", "n_states"),
    [("x", 3, None), ("general", 3, 2), ("xx", 6, None), slow("x", 7, 2), slow("x", 11, None)],
)
def test_thermal_states_and_gradients(x64, kind, n, n_states):
    labels = reference.model(kind, n)
    rng = np.random.default_rng(n)
    x, weights = rng.normal(size=(19 if n < 7 else 1, len(labels))), rng.normal(size=2**n)

    def ours(x):
        return qjax.thermal_probs(qjax.pauli_sum(labels, x), n_states=n_states) @ weights

    def exact(row):
        return reference.probs(reference.dense(labels, row), 1, n_states) @ weights

    with plan.using(plan.GPU):
        values, pull = jax.vjp(ours, x)
        (gradient,) = pull(np.ones(len(x)))
    np.testing.assert_allclose(values, [exact(row) for row in x], atol=1e-10)
    assert gradient[0] @ x[-1] == pytest.approx(reference.slope(exact, x[0], x[-1]), abs=1e-7)


@pytest.mark.parametrize("simulator", ["thermal", "circuit"])
def test_a_population_times_a_batch_stays_within_the_memory(simulator):
    labels, circuit, memory = reference.model("x", 7), random_circuit(0, 10, 30)[0], 2**27

    def loss(member, batch):
        if simulator == "circuit":
            return qjax.expval(circuit, qjax.pauli_sum(["Z" * 10], [1.0]), member + batch).sum()
        return qjax.thermal_probs(qjax.pauli_sum(labels, member + batch))[:, 0].sum()

    # Whole, one working array would fill the memory. A circuit's gradient keeps its last states.
    width = 5 if simulator == "circuit" else len(labels)
    run = loss if simulator == "circuit" else jax.grad(loss)
    shapes = [jax.ShapeDtypeStruct((size, width), np.float32) for size in (64, 256)]
    with plan.using(plan.GPU.within(memory)):
        program = jax.jit(jax.vmap(run, (0, None))).lower(*shapes).compile()
    assert program.memory_analysis().temp_size_in_bytes < memory / 2


def test_kernels_are_the_default_only_where_they_were_measured():
    def wanted(setting, version, *cards):
        devices = [SimpleNamespace(compute_capability=card) for card in cards]
        return plan.kernels_wanted(setting, devices, version)

    assert not wanted("", "0.11.2", "8.0")
    assert not wanted("", "0.99.0", "9.0")
    assert not wanted("", "0.11.2", "9.0", "9.0")
    assert not wanted("0", "0.11.2", "9.0")
    assert wanted("1", "0.99.0", "10.0")
    with pytest.raises(ValueError, match="QJAX_KERNELS must be 0 or 1, got 'yes'"):
        wanted("yes", "0.11.2", "9.0")
