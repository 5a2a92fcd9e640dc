"""Networks built from qubit layers, and how they are fitted, stored and loaded."""

from qjax.models.autoencoder import Autoencoder
from qjax.models.bare import BornMachine
from qjax.models.base import Model
from qjax.models.binary import Likelihood
from qjax.models.boltzmann import BoltzmannMachine, MomentMatching
from qjax.models.config import Config
from qjax.models.gan import GAN, Adversarial
from qjax.models.generator import Generator
from qjax.models.mixing import qbas, random_walk
from qjax.models.objectives import ExpectedError, MeanError, SampledError
from qjax.models.rbm import ContrastiveDivergence, RestrictedBoltzmannMachine
from qjax.models.scores import score
from qjax.models.storage import load

__all__ = [
    "GAN",
    "Adversarial",
    "Autoencoder",
    "BoltzmannMachine",
    "BornMachine",
    "Config",
    "ContrastiveDivergence",
    "ExpectedError",
    "Generator",
    "Likelihood",
    "MeanError",
    "Model",
    "MomentMatching",
    "RestrictedBoltzmannMachine",
    "SampledError",
    "load",
    "qbas",
    "random_walk",
    "score",
]
