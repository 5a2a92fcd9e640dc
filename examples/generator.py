"""Three qubits and 100 outputs learn two digits, by each trainer. Writes generator.png."""

import jax

from qjax import plot
from qjax.data import mnist
from qjax.layers import HamiltonianLayer, IsingModel
from qjax.models import Generator

key, digits = jax.random.key(0), mnist(10).train.floats()[:2]
untrained = Generator(HamiltonianLayer(IsingModel(3, key=key)), 100, key=key)

groups = {"Data": digits}
for trainer in ("gradient", "hybrid", "cmaes"):
    model, _ = untrained.fit(digits, trainer, key=key)
    title = f"{trainer}: overlap {model.overlap(digits):.3f}"
    print(title)
    groups[f"Samples, {title}"] = model.sample(12, key=key)

plot.gallery(groups, (10, 10)).savefig("generator.png")
