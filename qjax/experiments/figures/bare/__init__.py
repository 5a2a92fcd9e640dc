"""Chapter 3: Born machines and Boltzmann machines."""

from qjax.experiments.figures.bare import boltzmann, born, mixing, variational

EXPERIMENTS = [born.DEPTH, *mixing.EXPERIMENTS, *boltzmann.EXPERIMENTS, *variational.EXPERIMENTS]
