import jax
import numpy as np
import pytest
import reference

from qjax.layers import ExactSolver, HamiltonianLayer, IsingModel, code_spins

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    ("kind", "held", "n_states", "parameters"),
    [("diagonal", None, None, 6), ("x", None, None, 9), ("x", 0.7, 2, 6), ("xx", None, 3, 9)],
)
def test_inputs_shift_the_local_fields(kind, held, n_states, parameters):
    model, shifts = IsingModel(3, kind, held=held, key=KEY), np.array([0.5, -1, 2])
    layer = HamiltonianLayer(model, ExactSolver(0.8, n_states))
    flips = [] if kind == "diagonal" else [held or 1] * 3
    row = [*model.couplings, *(model.fields + shifts), *flips]
    expected = reference.probs(reference.dense(reference.model(kind, 3), row), 0.8, n_states)
    np.testing.assert_allclose(np.exp(layer(shifts)[0]), expected, atol=1e-5)
    assert sum(leaf.size for leaf in jax.tree.leaves(layer)) == parameters


def test_a_decoder_reads_the_sign_of_the_input():
    inputs = np.array([9.0, -9.0, -9.0, 9.0])
    log_probs, _ = HamiltonianLayer(IsingModel(4, key=KEY))(inputs)
    assert code_spins(log_probs.argmax(), 4).tolist() == np.sign(inputs).tolist()


def test_a_bare_layer_needs_no_input():
    layer = HamiltonianLayer(IsingModel(2, key=KEY))
    np.testing.assert_allclose(layer()[0], layer(np.zeros(2))[0])
    with pytest.raises(ValueError, match=r"inputs must have shape \(\.\.\., 2\)"):
        layer(np.zeros(1))
