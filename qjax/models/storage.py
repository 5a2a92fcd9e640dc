"""An autoencoder's training state as a checkpoint, and opening any stored model."""

from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np

from qjax.models import archive
from qjax.models.autoencoder import Autoencoder
from qjax.models.config import Config
from qjax.training import Carry
from qjax.training.checkpoint import Checkpoint

CHECKPOINT = "checkpoint.safetensors"


def stored(carry: Carry) -> dict[str, Any]:
    """The tree that a checkpoint holds. Its paths are part of the file format."""
    return {
        "model": Autoencoder.combine(carry.params, carry.state),
        "layer_state": carry.state[1],
        "optimiser": carry.optimiser,
    }


def restored(checkpoint: Checkpoint, like: Carry) -> Carry:
    """Undo `stored`."""
    tree = checkpoint.restore(stored(like))
    params, (fixed, _) = tree["model"].partition()
    return Carry(params, (fixed, tree["layer_state"]), tree["optimiser"])


def load(folder: str | Path) -> Any:
    """The model in a file that `save` wrote, or as of the last checkpoint in a run's folder."""
    path = Path(folder).expanduser()
    if not path.is_file() and not (path := path / CHECKPOINT).is_file():
        raise FileNotFoundError(
            f"{folder} is not a trained run: it is neither a saved model nor a folder with a "
            f"{CHECKPOINT}"
        )
    checkpoint = Checkpoint(path)
    if "config" not in checkpoint.record:
        return archive.rebuilt(checkpoint)
    config = Config.of(**checkpoint.record["config"])
    blank = np.zeros(checkpoint.record["pixels"])
    like = eqx.filter_eval_shape(config.model, blank, 1.0, jax.random.key(0))
    return checkpoint.restore({"model": like})["model"]
