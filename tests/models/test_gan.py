import equinox as eqx
import jax
import numpy as np
import pytest

from qjax.data import packed_mnist
from qjax.layers import CircuitLayer, HamiltonianLayer, IsingModel
from qjax.models import GAN, Adversarial

pytestmark = pytest.mark.slow
KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def digits():
    """Those of Rudolph's Fig. B.2."""
    return packed_mnist().train.pixels[:8] / 255


def shares(model, digits):
    """How often a sample is each digit, to within a mean squared error of 0.01."""
    samples = np.asarray(model.sample(4000, key=KEY))
    return np.array([(np.square(samples - digit).mean(1) < 0.01).mean() for digit in digits])


@pytest.mark.parametrize("layer", ["hamiltonian", "circuit"])
def test_a_layer_trained_after_the_gan_sets_the_frequencies(digits, layer):
    if layer == "circuit":
        layer = CircuitLayer.layered(6, 4, key=KEY)
    else:
        layer = HamiltonianLayer(IsingModel(6, key=KEY))
    model, _ = GAN(layer, 784, key=KEY).fit(
        digits, key=KEY, steps=3000, loss=Adversarial(flat=True)
    )
    assert eqx.tree_equal(model.layer, layer)
    for wanted in np.full(8, 1 / 8), np.array([0.4, 0.2, 0.1, 0, 0.1, 0.1, 0.05, 0.05]):
        shifted, _ = model.fit_layer(digits, wanted, key=KEY)
        assert eqx.tree_equal(shifted.decoder, model.decoder)
        np.testing.assert_allclose(shifted.frequencies(digits), wanted, atol=0.005)
        np.testing.assert_allclose(shares(shifted, digits), wanted, atol=0.03)


@pytest.mark.parametrize("qubits", [6, 8])
def test_a_layer_trained_along_with_it_gives_all_eight_digits(digits, qubits):
    """Eight qubits have more codes than a step decodes, so those are sampled."""
    model = GAN(HamiltonianLayer(IsingModel(qubits, "diagonal", key=KEY)), 784, key=KEY)
    model, _ = model.fit(digits, key=KEY, steps=3000)
    np.testing.assert_allclose(shares(model, digits), 1 / 8, atol=0.03)


def test_an_image_that_no_code_makes_is_refused():
    model = GAN(HamiltonianLayer(IsingModel(1, key=KEY)), 2, key=KEY)
    with pytest.raises(ValueError, match="no code decodes nearest to images"):
        model.fit_layer([[0, 0], [0, 1], [1, 0], [1, 1]], [0.25] * 4, key=KEY)
