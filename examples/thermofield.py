"""A Boltzmann machine learns through a thermofield double. Writes thermofield.png.

Its Hamiltonian then gives the same Gibbs state, but two coupled copies of it don't, until they are
trained in their turn.
"""

import jax

import qjax
from qjax.data import binomial_probs
from qjax.layers import CoupledSolver, HamiltonianLayer, IsingModel, ThermofieldSolver
from qjax.models import BoltzmannMachine

key, target = jax.random.key(0), binomial_probs(3)
double = BoltzmannMachine(HamiltonianLayer(IsingModel(3, key=key), ThermofieldSolver()))
double, _ = double.fit(target, key=key, steps=300)
copies = BoltzmannMachine(HamiltonianLayer(double.layer.hamiltonian, CoupledSolver()))
retrained, _ = copies.fit(target, key=key, steps=300)

bars = {
    "data": target,
    "thermofield double": double.probs(),
    "Gibbs state, same H": qjax.thermal_probs(double.hamiltonian),
    "coupled copies, same H": copies.probs(),
    "coupled copies, retrained": retrained.probs(),
}
for name, probs in bars.items():
    print(f"{name}: overlap {qjax.training.overlap(probs, target):.4f}")
qjax.plot.distributions(bars).savefig("thermofield.png")
