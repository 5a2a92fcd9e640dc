"""A Boltzmann machine learns bars and stripes, and fills in gaps. Writes boltzmann_machine.png."""

import jax
import numpy as np

from qjax import plot
from qjax.data import bars_and_stripes
from qjax.layers import HamiltonianLayer, IsingModel
from qjax.models import BoltzmannMachine

key, bars = jax.random.key(0), bars_and_stripes(2, 3)
model = BoltzmannMachine(HamiltonianLayer(IsingModel(7, "x", key=key)), hidden=1)
model, _ = model.fit(bars, key=key, steps=500)

unknown = np.array([0, 0, 0, 0, 1, 1], bool)
completed = model.complete(np.where(unknown, -1, bars))
right = (completed == bars).all(1).sum()
print(f"overlap {model.overlap(bars):.3f}, {right} of {len(bars)} completed rightly")

groups = {
    "Partly known": np.where(unknown, np.nan, bars),
    "Completed by clamping": completed,
    "Samples": model.sample(16, key=key),
}
plot.gallery(groups, (2, 3), columns=8).savefig("boltzmann_machine.png")
