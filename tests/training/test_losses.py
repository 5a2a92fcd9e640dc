import jax
import jax.numpy as jnp
import numpy as np
import pytest

from qjax.training import mse, nll, overlap


def test_mse_is_plain_and_does_not_wrap_bytes():
    assert mse(np.array([0, 4], "u1"), np.array([20, 2], "u1")) == 202


def test_nll_ignores_impossible_states_that_never_occur():
    log_probs = jnp.log(jnp.array([0.25, 0.75, 0]))
    assert nll(log_probs, [1, 0, 0]) == pytest.approx(np.log(4))
    assert nll(log_probs, [0, 0, 1]) == np.inf
    assert nll(log_probs, [0, 0, 1], floor=1e-8) == pytest.approx(-np.log(1e-8))


def test_overlap_and_its_gradient_at_zero():
    p, q = jnp.array([0.5, 0.5, 0]), jnp.array([0.5, 0, 0.5])
    assert (overlap(p, p), overlap(p, q)) == pytest.approx((1, 0.5))
    np.testing.assert_allclose(jax.grad(overlap)(p, q), [0.5, 0, 0])


def test_mismatched_widths_are_refused():
    with pytest.raises(ValueError, match=r"\(4, 1\) and \(4,\)"):
        mse(np.ones((4, 1)), np.ones(4))
