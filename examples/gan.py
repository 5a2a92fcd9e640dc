"""A GAN learns eight digits, and then its qubit layer learns to favour one. Writes gan.png."""

import jax

from qjax import plot
from qjax.data import mnist
from qjax.layers import HamiltonianLayer, IsingModel
from qjax.models import GAN, Adversarial

key, digits = jax.random.key(0), mnist().train.floats()[:8]
model = GAN(HamiltonianLayer(IsingModel(6, key=key)), 784, key=key)
model, _ = model.fit(digits, key=key, steps=3000, loss=Adversarial(flat=True))

groups = {"Data": digits}
for name, wanted in {"equal shares": [1 / 8] * 8, "65% fives": [0.65] + [0.05] * 7}.items():
    model, _ = model.fit_layer(digits, wanted, key=key)
    print(f"{name}:", " ".join(f"{share:.2f}" for share in model.frequencies(digits)))
    groups[f"Samples, with the layer trained for {name}"] = model.sample(48, key=key)

plot.gallery(groups, (28, 28)).savefig("gan.png")
