"""CMA-ES alone trains a shallow autoencoder on six random images. Writes autoencoder.png."""

import jax

from qjax import plot
from qjax.data import random_continuous
from qjax.layers import HamiltonianLayer, IsingModel
from qjax.models import Autoencoder
from qjax.training import mse

key = jax.random.key(0)
images = random_continuous(6, 6, key=key)

groups = {"Data": images}
for qubits in (2, 4):
    model = Autoencoder.of(HamiltonianLayer(IsingModel(qubits, key=key)), images, key=key)
    model, _ = model.fit(images, "cmaes", key=key)
    decoded = model.reconstruct(images)
    title = f"{qubits} qubits: error {mse(decoded, images).mean():.4f}"
    print(f"{title} (mean image {model.variance:.4f})")
    groups[f"Reconstructed by {title}"] = decoded

plot.gallery(groups, (2, 3)).savefig("autoencoder.png")
