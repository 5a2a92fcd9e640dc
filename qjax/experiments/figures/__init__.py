"""Every result of Rudolph's thesis, and controls for them, as a named experiment."""

import importlib

from qjax.experiments.figures.experiment import Experiment

_MODULES = ("bare", "appendices", "generators", "autoencoders")


def catalogue() -> dict[str, Experiment]:
    modules = (importlib.import_module(f"{__name__}.{name}") for name in _MODULES)
    return {each.name: each for module in modules for each in module.EXPERIMENTS}
