"""Appendices A and C."""

from qjax.experiments.figures.experiment import Experiment

EXPERIMENTS: list[Experiment] = []
