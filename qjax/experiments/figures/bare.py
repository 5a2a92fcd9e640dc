"""Chapter 3: Born machines and Boltzmann machines."""

from qjax.experiments.figures.experiment import Experiment

EXPERIMENTS: list[Experiment] = []
