import jax
import numpy as np
import pytest
import reference

from qjax.layers import IsingModel
from qjax.layers.transverse import TransverseInputLayer

KEY = jax.random.key(0)


@pytest.mark.parametrize("mixing", [None, np.arange(9.0).reshape(3, 3) / 10])
def test_inputs_shift_the_transverse_fields(mixing):
    model, inputs = IsingModel(3, key=KEY), np.array([[0.5, -1, 2], [0, 0.3, -2]])
    log_probs, _ = TransverseInputLayer(model, mixing=mixing)(inputs)
    for shift, got in zip(inputs, np.exp(log_probs), strict=True):
        z, x = (0, shift) if mixing is None else (shift, shift @ mixing)
        row = [*model.couplings, *(model.fields + z), *(1 + x)]
        expected = reference.probs(reference.dense(reference.model("x", 3), row), 1.0, None)
        np.testing.assert_allclose(got, expected, atol=1e-5)


def test_bad_settings_are_refused():
    with pytest.raises(ValueError, match="learned X fields"):
        TransverseInputLayer(IsingModel(3, "xx", key=KEY))
    with pytest.raises(ValueError, match=r"mixing must have shape \(3, 3\)"):
        TransverseInputLayer(IsingModel(3, key=KEY), mixing=np.ones(3))
    with pytest.raises(ValueError, match=r"inputs must have shape \(\.\.\., 3\)"):
        TransverseInputLayer(IsingModel(3, key=KEY))(np.ones(1))
