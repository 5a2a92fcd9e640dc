"""Chapter 4 and Appendix B: generators and the GAN."""

from qjax.experiments.figures.generators import advantage

EXPERIMENTS = [advantage.ADVANTAGE]
