"""Chapter 4 and Appendix B: generators and the GAN."""

from qjax.experiments.figures.experiment import Experiment

EXPERIMENTS: list[Experiment] = []
