"""Born machines learn an autoencoder's codes, and so draw digits. Writes sampling.png."""

import jax
import jax.numpy as jnp

from qjax import plot
from qjax.data import mnist
from qjax.experiments import uncertainties
from qjax.layers import CircuitLayer, HamiltonianLayer, IsingModel
from qjax.models import Autoencoder, BornMachine

key = jax.random.key(0)
train, test, shape = mnist(14)
images = train.floats()
layer = HamiltonianLayer(IsingModel(6, "diagonal", key=key))
model = Autoencoder.of(layer, images, hidden=(128,), shared=False, key=key)
model, _ = model.fit(images, key=key, steps=3000, batch_size=64)

codes, groups = model.encode(images), {}
for name, chosen in {"any digit": codes, "twos": codes[train.labels == 2]}.items():
    prior, _ = BornMachine(CircuitLayer.layered(6, 6, key=key)).fit(chosen.mean(0), key=key)
    groups[name] = model.decode(prior.sample(32, key=key) @ 2 ** jnp.arange(6))
plot.gallery(groups, shape).savefig("sampling.png")

for name, row in uncertainties(model, test.floats().reshape(-1, *shape), key=key).items():
    print(f"{name}: {row.entropy:.2f} bits")
