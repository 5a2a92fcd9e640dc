import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference

import qjax
from qjax.operators import Action, action


def matrix(h):
    return np.asarray(Action.of(h.terms, h.coefficients[:, None]).dense()[..., 0])


def test_ising_counts_every_entry_as_written():
    rng = np.random.default_rng(0)
    zz, xx, z, x = *rng.normal(size=(2, 3, 3)), *rng.normal(size=(2, 3))
    zs, xs = ([reference.string(reference.label(3, **{p: [q]})) for q in range(3)] for p in "ZX")
    expected = sum(
        zz[i, j] * zs[i] @ zs[j] + xx[i, j] * xs[i] @ xs[j] for i in range(3) for j in range(3)
    ) + sum(z[i] * zs[i] + x[i] * xs[i] for i in range(3))
    np.testing.assert_allclose(matrix(qjax.ising(zz=zz, z=z, x=x, xx=xx)), expected, atol=1e-5)


def test_last_letter_acts_on_qubit_zero():
    assert matrix(qjax.pauli_sum(["IIX"], [1]))[:, 0].argmax() == 1
    assert matrix(qjax.pauli_sum(["IIZ"], [1]))[1, 1] == -1


def test_batch_axes_broadcast():
    h = qjax.ising(zz=np.ones((5, 1, 2, 2)), z=np.ones((3, 2)), x=[1, 2])
    assert (h.batch_shape, h.n_qubits) == ((5, 3), 2)


def test_differentiable_in_every_entry():
    def total(parts):
        return qjax.ising(**parts).coefficients.sum()

    parts = {"zz": jnp.ones((3, 3)), "z": jnp.ones(3), "x": jnp.ones(3), "xx": jnp.ones((3, 3))}
    jax.tree.map(np.testing.assert_array_equal, jax.grad(total)(parts), parts)


def test_large_operators_stay_small():
    assert qjax.ising(zz=np.ones((60, 60))).coefficients.size == 60 * 59 // 2 + 1


@pytest.mark.parametrize(("n", "count"), [(1, 6), (3, 12), (7, 300)])
def test_action_and_traces_match_matrices(n, count, x64):
    rng = np.random.default_rng(n)
    labels = ["".join(rng.choice(list("IXYZ"), n)) for _ in range(count)]
    h = qjax.pauli_sum(labels, rng.normal(size=count))
    expected = reference.dense(labels, h.coefficients)
    left, right = rng.normal(size=(2, 2**n, 3, 1)) + 1j * rng.normal(size=(2, 2**n, 3, 1))
    outer = left[..., 0] @ right[..., 0].conj().T
    traces = [np.trace(reference.string(label) @ outer).real for label in labels]

    @jax.jit
    def results(h, left, right, outer):
        operator = Action.of(h.terms, h.coefficients[:, None])
        by_factors = action.traces_with_factors(h.terms, left, right)
        return (
            operator.dense(),
            operator(left),
            by_factors,
            action.traces_with_matrix(h.terms, outer),
        )

    assert h.labels == tuple(labels)
    wanted = (expected, expected @ left[..., 0], traces, traces)
    for result, value in zip(results(h, left, right, outer[..., None]), wanted, strict=True):
        np.testing.assert_allclose(result[..., 0], value, atol=1e-10)


def test_diagonal_of_many_qubits():
    rng = np.random.default_rng(0)
    zz, z = rng.normal(size=(15, 15)), rng.normal(size=15)
    h = qjax.ising(zz=zz, z=z)
    spins = 1 - 2 * ((np.arange(2**15)[:, None] >> np.arange(15)) & 1)
    actual = Action.of(h.terms, h.coefficients[:, None]).diagonal[:, 0]
    np.testing.assert_allclose(actual, ((spins @ zz + z) * spins).sum(1), atol=1e-4)


def test_large_integers_do_not_wrap():
    assert qjax.ising(x=[5_000_000_000]).coefficients[0] == pytest.approx(5e9)


def test_real_coefficients_of_complex_type_are_accepted():
    assert qjax.pauli_sum(["X", "Z"], [1 + 0j, 2 + 1e-17j]).coefficients.tolist() == [1, 2]


def test_traced_complex_coefficient_spoils_only_its_entry():
    build = jax.jit(lambda c: qjax.pauli_sum(["X"], c).coefficients)
    assert np.isnan(build(jnp.array([[1j], [1]]))).ravel().tolist() == [True, False]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: qjax.ising(), "at least one"),
        (lambda: qjax.ising(z=1.0), r"z must have shape \(\.\.\., n\)"),
        (lambda: qjax.ising(zz=np.ones((2, 3))), r"zz must have shape \(\.\.\., 3, 3\)"),
        (lambda: qjax.ising(z=[1, 2], x=[1, 2, 3]), r"x must .* to match z, got \(3,\)"),
        (lambda: qjax.ising(z=np.ones((2, 1)), x=np.ones((3, 1))), "z has .2,., x has .3,."),
        (lambda: qjax.ising(z=[1, np.nan]), "z must be finite .*got nan"),
        (lambda: qjax.ising(z=[[1], [1, 2]]), "z is not a rectangular"),
        (lambda: qjax.ising(z=["a"]), "z must hold numbers"),
        (lambda: qjax.ising(x=[1j]), "Hermitian"),
        (lambda: qjax.pauli_sum(["XY"], [1 + 0.1j]), "Hermitian"),
        (lambda: qjax.pauli_sum(["I", "X"], np.array([1e7, 1 + 1j], "c8")), "Hermitian"),
        (lambda: qjax.pauli_sum(["XA"], [1]), "got 'XA'"),
        (lambda: qjax.pauli_sum(["X", "XX"], [1, 1]), "equally long"),
        (lambda: qjax.pauli_sum("XX", [1, 1]), "list of strings"),
        (lambda: qjax.pauli_sum([], []), "at least one"),
        (lambda: qjax.pauli_sum(["X"], [1, 2]), r"shape \(\.\.\., 1\)"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
