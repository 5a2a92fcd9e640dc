"""VQE finds the three lowest energies of a random Ising model, in three ways. Writes vqe.png."""

import jax
import numpy as np
from matplotlib.figure import Figure

import qjax
from qjax.circuits import layered_ansatz
from qjax.layers import VQE

key = jax.random.key(0)
z, x, *couplings = np.random.default_rng(0).uniform(-1, 1, (6, 4))
h = qjax.ising(zz=np.triu(couplings, 1), z=z, x=x)
exact, _ = qjax.eigenstates(h, 3)
circuit = layered_ansatz(4, depth=5)

searches = {
    "gradients, one after another": VQE(circuit, 3),
    "gradients, all at once": VQE(circuit, 3, together=True),
    "SPSA, 256 shots": VQE(circuit, 3, "spsa", steps=2000, shots=256, starts=1),
}
figure = Figure(figsize=(11, 3.6), layout="constrained")
panels = figure.subplots(1, 3, sharey=True)
for axes, (name, vqe) in zip(panels, searches.items(), strict=True):
    found = vqe.solve(h, key=key)
    print(f"{name}: largest error {abs(qjax.expval(circuit, h, found.params) - exact).max():.1e}")
    for level, energies in enumerate(found.history):
        first = 0 if vqe.together else level * vqe.steps
        axes.plot(first + np.arange(vqe.steps), energies, linewidth=1, label=f"state {level}")
    axes.hlines(exact, *axes.get_xlim(), "black", ":", label="exact")
    axes.set(title=name, xlabel="step")
panels[0].set_ylabel("energy")
figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
figure.savefig("vqe.png")
