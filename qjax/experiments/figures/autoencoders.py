"""Chapter 5: autoencoders."""

from qjax.experiments.figures.experiment import Experiment

EXPERIMENTS: list[Experiment] = []
