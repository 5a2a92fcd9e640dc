import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from qjax.experiments.figures.autoencoders.training import RowsError, image_errors, thermal_layer

KEY = jax.random.key(0)


def test_errors_match_numpy_and_ignore_padding():
    pixels = np.random.default_rng(0).integers(0, 256, (5, 6), np.uint8)
    rows, loss = pixels / np.float32(255), RowsError(jnp.array([1, 1, 1, 0, 0]) / 3)

    @eqx.filter_jit
    def measured(key):
        model = loss.model(thermal_layer(2, "diagonal", key), (), rows, key)
        value, _, metrics = loss(*model.partition(), rows, key, 0)
        errors = image_errors(model, jnp.asarray(pixels))
        return model.encode(rows), model.codebook(), value, metrics["mse"], errors

    probs, codebook, value, mse, errors = jax.device_get(measured(KEY))
    table = np.array([[np.mean((row - image) ** 2) for image in codebook] for row in rows])
    sampled = (probs * table).sum(1)
    np.testing.assert_allclose(errors["sampled"], sampled, rtol=1e-5)
    np.testing.assert_allclose(errors["likely"], table[range(5), probs.argmax(1)], rtol=1e-5)
    np.testing.assert_allclose(mse, sampled[:3].mean(), rtol=1e-5)
    np.testing.assert_allclose(value, mse / rows[:3].var(0).mean(), rtol=1e-5)
