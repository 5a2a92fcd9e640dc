"""Small inputs on which simulators commonly go wrong, with their right answers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference

import qjax


@pytest.mark.parametrize("derivative", [jax.grad, jax.jacfwd])
@pytest.mark.parametrize(
    ("fixed", "moved", "n_states", "expected"),
    [
        ({}, "IX", None, -1),
        ({"IZ": 1, "ZI": 1}, "IX", None, -0.761594),
        ({"IX": 1 + 1e-6, "XI": 1}, "ZZ", None, -0.590784),
        ({"IZ": 1, "ZI": 1}, "IX", 1, -1),
    ],
)
def test_susceptibility_at_degenerate_levels(derivative, fixed, moved, n_states, expected):
    def expectation(strength):
        h = qjax.pauli_sum([*fixed, moved], [*fixed.values(), strength])
        return qjax.thermal_expval(h, qjax.pauli_sum([moved], [1.0]), n_states=n_states)

    assert derivative(expectation)(0.0) == pytest.approx(expected, abs=5e-6)


@pytest.mark.parametrize("h", [qjax.ising(z=[1]), qjax.ising(z=[1], x=[0])])
def test_no_overflow_when_cold(h):
    np.testing.assert_allclose(qjax.thermal_probs(h, beta=100), [0, 1], atol=1e-7)


@pytest.mark.parametrize("labels", [["ZZ", "IZ"], ["ZZ", "IX"]])
def test_degenerate_ground_level_is_shared_alone_and_in_a_batch(labels):
    alone = qjax.thermal_probs(qjax.pauli_sum(labels, [-1, 0]), n_states=1)
    batch = np.random.default_rng(0).normal(size=(40, 2))
    batch[7] = -1, 0
    inside = qjax.thermal_probs(qjax.pauli_sum(labels, batch), n_states=1)[7]
    np.testing.assert_allclose([alone, inside], [[0.5, 0, 0, 0.5]] * 2, atol=1e-6)


def test_two_site_heisenberg():
    energies, _ = qjax.eigenstates(qjax.pauli_sum(["XX", "YY", "ZZ"], [1, 1, 1]), 4)
    np.testing.assert_allclose(energies, [-3, 1, 1, 1], atol=1e-6)


def test_positive_field_favours_bit_one_on_its_own_qubit():
    h = qjax.ising(z=[20, -20, -20], x=[0, 0, 0])
    assert qjax.thermal_probs(h).argmax() == 1
    assert qjax.thermal_sample(h, shots=2, key=jax.random.key(0)).tolist() == [[1, 0, 0]] * 2
    assert qjax.thermal_expval(h, qjax.pauli_sum(["IIZ"], [1])) == pytest.approx(-1)


def test_probabilities_are_even_in_the_transverse_field():
    slope = jax.jacrev(lambda x: qjax.thermal_probs(qjax.ising(z=[0.3, -1.0], x=x)))
    np.testing.assert_array_equal(slope(jnp.zeros(2)), 0)


def test_learning_curve_of_the_qbm_benchmark_dataset(x64):
    """The figures are from CQCL's qbm_benchmark_dataset."""
    labels = [reference.label(4, **{p: [q, q + 1]}) for p in "XYZ" for q in range(3)]
    labels += [reference.label(4, Z=[q]) for q in range(4)]
    groups = np.repeat(np.eye(2), [9, 4], axis=1)
    observables = qjax.pauli_sum(labels, groups)
    target = qjax.pauli_sum(labels, np.array([0.345584192064786, 0.8216181435011584]) @ groups)
    rho, wanted = qjax.thermal_state(target), qjax.thermal_expval(target, observables)
    theta, curve = np.zeros(2), []
    for _ in range(51):
        model = qjax.pauli_sum(labels, -theta @ groups)
        curve.append(qjax.relative_entropy(rho, model))
        theta = theta - 0.025 * (qjax.thermal_expval(model, observables) - wanted)
    expected = [
        0.8000154871452216,
        0.6399117680065576,
        0.5296951168541271,
        0.20159979356018054,
        0.010713053614439083,
    ]
    np.testing.assert_allclose(np.array(curve)[[0, 1, 2, 10, 50]], expected, atol=1e-10)
