"""An RBM's Gibbs chain and a Born machine each steer two random walkers. Writes rbm.png."""

import jax

from qjax import plot
from qjax.data import bars_and_stripes
from qjax.layers import CircuitLayer
from qjax.models import BornMachine, RestrictedBoltzmannMachine, qbas, random_walk

key, bars = jax.random.key(0), bars_and_stripes()
rbm, _ = RestrictedBoltzmannMachine(4, hidden=3, key=key).fit(bars, key=key, steps=400)
born, _ = BornMachine(CircuitLayer.layered(4, depth=2, key=key)).fit(bars, key=key)
print(f"overlap: RBM {rbm.overlap(bars):.3f}, Born machine {born.overlap(bars):.3f}")

sequences = {
    "RBM, every sweep": rbm.gibbs(10_000, key=key),
    "RBM, every 100th": rbm.gibbs(10_000, key=key, sweeps=100),
    "Born machine": born.sample(10_000, key=key),
}
paths = {}
for name, samples in sequences.items():
    walk = random_walk(samples.reshape(100, 100, 4))
    drift, distance = walk.drift[:, -1].mean(), walk.distance[:, -1].mean()
    print(f"{name}: qBAS {qbas(samples, bars).score:.2f}, drift {drift:.1f}, apart {distance:.1f}")
    paths[name] = walk.positions

plot.walks(paths).savefig("rbm.png")
