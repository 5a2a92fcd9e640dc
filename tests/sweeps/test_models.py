import jax
import numpy as np
import pytest

import qjax
from qjax.layers import HamiltonianLayer, IsingModel
from qjax.models import Generator


def generator(key):
    return Generator(HamiltonianLayer(IsingModel(2, "diagonal", key=key)), 3, key=key)


def test_traced_data_is_weighed_as_concrete_data_is():
    model = generator(jax.random.key(0))
    traced = jax.jit(lambda *args: model.overlap(*args))
    rows, weights = (
        np.array([[0, 1, 1], [1, 0, 0], [0, 1, 1], [1, 1, 1]]),
        np.array([0.5, 0.3, 0.2, 0]),
    )
    for args in ((rows,), (rows, weights), (np.array([0, 0.3, 0, 0, 0, 0, 0.7, 0]),)):
        assert traced(*args) == pytest.approx(float(model.overlap(*args)), abs=1e-6)
    assert np.isnan(traced(2 * rows))
    assert np.isnan(traced(rows, 2 * weights))


def test_a_model_learns_its_own_data_in_each_run():
    def study(key, count):
        data = qjax.data.random_binary(count, 3, key=key)
        return generator(key).run(data, steps=300, score=lambda m: {"fit": m.overlap(data)})

    table = qjax.sweep(study, {"count": 2}, repeats=5, progress=False)
    assert (table["fit"] > 0.99).all()
    np.testing.assert_allclose(table["fit"], table["overlap"], atol=1e-3)
