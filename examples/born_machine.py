"""Born machines of three depths learn two binomial peaks. Writes born_machine.png."""

import jax

from qjax import plot
from qjax.data import binomial_probs
from qjax.layers import CircuitLayer
from qjax.models import BornMachine

key = jax.random.key(0)
target = binomial_probs(5, means=[0.2, 0.75], weights=[0.6, 0.4])

bars = {"data": target}
for depth in (0, 1, 3):
    model = BornMachine(CircuitLayer.layered(5, depth, key=key))
    model, _ = model.fit(target, key=key)
    print(f"depth {depth}: overlap {model.overlap(target):.3f}")
    bars[f"depth {depth}"] = model.probs()

plot.distributions(bars).savefig("born_machine.png")
