"""Networks built from qubit layers, and how they are fitted, stored and loaded."""

from qjax.models.autoencoder import Autoencoder
from qjax.models.config import Config
from qjax.models.objectives import ExpectedError, SampledError
from qjax.models.scores import score
from qjax.models.storage import load

__all__ = ["Autoencoder", "Config", "ExpectedError", "SampledError", "load", "score"]
