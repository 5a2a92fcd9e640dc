"""Chapter 5: autoencoders."""

from qjax.experiments.figures.autoencoders import advantage, analysis, controls, digits

EXPERIMENTS = sorted(
    (each for module in (advantage, analysis, digits, controls) for each in module.EXPERIMENTS),
    key=lambda each: each.figure,
)
