"""Chapter 4 and Appendix B: generators and the GAN."""

from qjax.experiments.figures.generators import advantage, controls, gan, hybrid, truncation

EXPERIMENTS = [
    truncation.RANDOM,
    truncation.BINOMIAL,
    advantage.ADVANTAGE,
    controls.CONTROLS,
    hybrid.HYBRID,
    gan.SAMPLES,
]
