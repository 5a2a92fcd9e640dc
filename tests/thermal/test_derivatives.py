"""Derivatives, on every path, against finite differences of float64 diagonalisation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
from marks import slow
from reference import relative_error

import qjax


def setup(labels, seed=0):
    """A point (the coefficients, then β), two directions, and a weight for each probability."""
    rng = np.random.default_rng(seed)
    x, u, v = rng.normal(size=(3, len(labels) + 1)).astype("f4").astype("f8")
    x[-1] = 0.75
    return x, u, v, rng.normal(size=2 ** len(labels[0]))


def both(labels, n_states, level=None):
    def ours(x):
        return qjax.thermal_probs(qjax.pauli_sum(labels, x[..., :-1]), x[..., -1], n_states)

    return ours, lambda x: reference.probs(reference.dense(labels, x[:-1]), x[-1], n_states, level)


@pytest.mark.parametrize(
    ("kind", "n", "n_states", "copies"),
    [
        ("diagonal", 3, 3, 1),
        ("x", 3, None, 20),
        slow("general", 4, None, 1),
        ("x", 8, None, 1),
        ("general", 3, 3, 1),
        ("x", 6, 2, 40),
        slow("general", 5, 1, 1),
    ],
)
def test_reverse_and_forward_mode(kind, n, n_states, copies, x64):
    labels = reference.model(kind, n)
    (x, u, _, w), (ours, theirs) = setup(labels), both(labels, n_states)
    xs, us = np.tile(x, (copies, 1)), np.tile(u, (copies, 1))
    gradient = jax.jit(jax.grad(lambda xs: (ours(xs) @ w).sum()))(xs)[-1]
    tangent = jax.jit(lambda xs, us: jax.jvp(ours, (xs,), (us,))[1])(xs, us)[-1]
    expected = reference.slope(theirs, x, u)
    assert relative_error(tangent, expected) < 1e-7
    assert gradient @ u == pytest.approx(expected @ w, rel=1e-7)


@pytest.mark.parametrize(("n", "n_states"), [(3, None), (6, None), slow(8, None), (3, 2), (6, 3)])
def test_float32_gradients_at_every_temperature(n, n_states):
    labels = reference.model("x", n)
    (x, _, _, w), (ours, theirs) = setup(labels), both(labels, n_states)
    xs = np.tile(x, (5, 1))
    xs[:, -1] = np.array([1e-3, 1, 30, 300, 1e4]) / np.linalg.norm(
        reference.dense(labels, x[:-1]), 2
    )
    some = np.eye(len(x))[:: 1 if n < 8 else 6]
    actual = jax.jit(jax.grad(lambda xs: (ours(xs) @ w).sum()))(xs)
    for point, gradient in zip(xs, actual, strict=True):
        expected = [reference.slope(theirs, point, unit) @ w for unit in some if not unit[-1]]
        misses = (some @ np.asarray(gradient))[: len(expected)] - expected
        assert np.linalg.norm(misses) < 1e-3 * np.linalg.norm(gradient[:-1])


def test_gradient_of_the_log_of_a_rare_state():
    """At 8 qubits the series is quickest, but too coarse for this cotangent."""
    z, x = np.full(8, 1.0), np.full(8, 0.5)

    def closed_form(z):
        radius = np.hypot(z, x)
        return np.log((1 - z / radius * np.tanh(radius)) / 2).sum()

    assert closed_form(z) < -15
    for log_probs in (qjax.thermal_log_probs, lambda h: jnp.log(qjax.thermal_probs(h))):
        actual = jax.grad(lambda z, f=log_probs: f(qjax.ising(z=z, x=x))[0])(z)
        assert relative_error(actual, reference.gradient(closed_form, z)) < 1e-3


def test_gradient_of_a_log_likelihood_in_an_encoders_large_fields():
    """Probabilities reach 1e-24, so cotangents reach 1e24."""
    rng = np.random.default_rng(0)
    z, x = 15 * rng.normal(size=(8, 6)), rng.uniform(0.05, 1, (8, 6))
    bits, weights = (np.arange(64)[:, None] >> np.arange(6)) & 1, rng.dirichlet(np.ones(64), 8)

    def closed_form(fields):
        radius = np.hypot(*fields)
        down = (1 + fields[0] / radius * np.tanh(radius)) / 2
        return np.log(np.where(bits, down[:, None], 1 - down[:, None])).sum(-1)

    fields, direction = np.array([z, x]), rng.normal(size=(2, 8, 6))
    weights *= closed_form(fields) > -55
    assert (closed_form(fields)[weights > 0] < -45).any()
    ours = jax.grad(lambda f: (qjax.thermal_log_probs(qjax.ising(z=f[0], x=f[1])) * weights).sum())
    expected = reference.slope(lambda f: (closed_form(f) * weights).sum(1), fields, direction)
    np.testing.assert_allclose((ours(fields) * direction).sum((0, 2)), expected, rtol=1e-3)


@pytest.mark.parametrize(("n", "n_states"), [(2, None), (2, 2), (5, 2)])
def test_whole_state_with_complex_cotangents(n, n_states, x64):
    labels = reference.model("general", n)
    x, u, _, _ = setup(labels)
    rng = np.random.default_rng(1)
    w = rng.normal(size=(2**n, 2**n)) + 1j * rng.normal(size=(2**n, 2**n))

    def ours(x):
        return (qjax.thermal_state(qjax.pauli_sum(labels, x[:-1]), x[-1], n_states) * w).real.sum()

    def theirs(x):
        return (reference.state(reference.dense(labels, x[:-1]), x[-1], n_states) * w).real.sum()

    assert jax.jit(jax.grad(ours))(x) @ u == pytest.approx(reference.slope(theirs, x, u), rel=1e-7)


@pytest.mark.parametrize("n_states", [None, 2])
def test_complex_observable_of_a_real_hamiltonian(n_states, x64):
    labels, measured = reference.model("x", 2), ["YY", "XY", "ZX"]
    x, u, _, _ = setup(labels)

    def ours(c):
        observable = qjax.pauli_sum(measured, c[:3])
        return qjax.thermal_expval(qjax.pauli_sum(labels, c), observable, 1.0, n_states)

    def theirs(c):
        rho = reference.state(reference.dense(labels, c), 1.0, n_states)
        return np.trace(rho @ reference.dense(measured, c[:3])).real

    expected = reference.slope(theirs, x[:-1], u[:-1])
    assert jax.jit(jax.grad(ours))(x[:-1]) @ u[:-1] == pytest.approx(expected, rel=1e-7)


def uniform_field(n):
    """Labels, and the point where H = Σ Z + 0.5 Σ X. Its second level is n-fold degenerate."""
    labels = reference.model("x", n)
    return labels, np.array([0] * (len(labels) - 2 * n) + [1] * n + [0.5] * n + [0.75])


@pytest.mark.parametrize(
    ("n", "n_states", "level"),
    [
        (3, None, None),
        (3, 1, None),
        (3, 4, None),  # the degenerate level is kept whole
        (3, 2, slice(1, 4)),  # the cut runs through it
        slow(5, 4, slice(1, 6)),  # and the iteration holds it
        slow(6, 2, slice(1, 7)),  # and it overflows the iteration
    ],
)
def test_first_and_second_derivatives_at_degenerate_levels(n, n_states, level, x64):
    labels, x = uniform_field(n)
    (_, u, v, w), (ours, theirs) = setup(labels), both(labels, n_states, level)
    gradient_of = jax.grad(lambda x: ours(x) @ w)
    gradient, curvature = jax.jit(lambda x: jax.jvp(gradient_of, (x,), (v,)))(x)
    assert gradient @ u == pytest.approx(reference.slope(theirs, x, u) @ w, rel=1e-7)
    expected = reference.slope(lambda x: reference.slope(theirs, x, u, 1e-3), x, v, 1e-3) @ w
    assert curvature @ u == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("split", [1e-7, 1e-5, 1e-3])
def test_nearly_degenerate_kept_levels_in_float32(split):
    labels, x = uniform_field(3)
    x[3] += split
    (*_, w), (ours, theirs) = setup(labels), both(labels, 4)
    expected = reference.gradient(lambda x: theirs(x) @ w, x)
    assert relative_error(jax.grad(lambda x: ours(x) @ w)(x), expected) < 1e-4


@pytest.mark.parametrize(
    ("outer", "inner", "kind", "n_states", "scale"),
    [
        (jax.jacfwd, jax.jacrev, "x", None, 0),  # H = 0
        slow(jax.jacrev, jax.jacrev, "general", None, 1),
        (jax.jacrev, jax.jacfwd, "general", 2, 1),
        (jax.jacfwd, jax.jacfwd, "x", 1, 1),
    ],
)
def test_hessians_in_every_mode(outer, inner, kind, n_states, scale, x64):
    labels = reference.model(kind, 2)
    (x, u, v, w), (ours, theirs) = setup(labels), both(labels, n_states)
    x[:-1] *= scale
    hessian = jax.jit(outer(inner(lambda x: ours(x) @ w)))(x)
    expected = reference.slope(lambda x: reference.slope(theirs, x, u, 1e-3), x, v, 1e-3) @ w
    assert u @ hessian @ v == pytest.approx(expected, rel=1e-5)


def test_gradients_under_vmap_scan_and_checkpoint():
    labels = reference.model("x", 2)
    (x, u, v, w), (ours, theirs) = setup(labels), both(labels, None)

    def total(x):
        step = jax.checkpoint(lambda total, shift: (total + ours(x + shift) @ w, None))
        return jax.lax.scan(step, 0.0, jnp.array([0.0, 0.25]))[0]

    xs = np.array([x, np.abs(u), np.abs(v)])
    expected = [reference.gradient(lambda x: (theirs(x) + theirs(x + 0.25)) @ w, x) for x in xs]
    assert relative_error(jax.jit(jax.vmap(jax.grad(total)))(xs), expected) < 1e-4
