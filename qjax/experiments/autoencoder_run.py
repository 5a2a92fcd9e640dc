"""The run behind `qjax train`: an autoencoder, its checkpoints, its scores and its pictures."""

import csv
import dataclasses
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np

from qjax import plot, training
from qjax.data import Images, mnist, read_idx_folder
from qjax.experiments import folders
from qjax.layers import CircuitLayer, HamiltonianLayer
from qjax.models import Autoencoder, Config, score, storage
from qjax.models.scores import moments
from qjax.training import checkpoint

_PICTURES = ("learning_curve.png", "reconstructions.png", "codes.png")
_METRICS, _HISTORY = "metrics.json", "history.csv"
_FILES = (folders.CONFIG, storage.CHECKPOINT, _METRICS, _HISTORY, *_PICTURES)
_SECONDS_BETWEEN_CHECKPOINTS = 10


def read_images(config: Config) -> Images:
    if config.data is None:
        return mnist(grey=config.grey)
    images = read_idx_folder(config.data)
    return images if config.grey else images.binarised()


def require_same_images(folder: Path, record: dict[str, Any], images: Images) -> None:
    if record["data_checksum"] != images.checksum():
        raise ValueError(f"{folder} was begun on other images than these")


class AutoencoderRun:
    """Checks the settings and prepares the folder. Then call `train`, and then `finish`.

    `settings` are the fields of `Config`. With `resume`, they must agree with the stored run's.
    """

    def __init__(
        self, out: str | Path | None = None, resume: bool = False, **settings: Any
    ) -> None:
        folder = None if out is None else Path(out)
        if settings.get("data") is not None:
            settings["data"] = str(Path(settings["data"]).resolve())
        if resume:
            folder = folder or folders.latest()
            settings = _resumed_settings(folder, settings)
        elif folder:
            way_out = "pass --resume to go on with that run, or choose another --out"
            folders.require_unused(folder, _FILES, way_out)
        self.config = Config.of(**settings)
        self.images = read_images(self.config)
        self.step = 0
        self.history: list[dict[str, float]] = []
        self._prepare()
        name = Path(self.config.data).name if self.config.data else "mnist"
        if resume and folder:
            self.folder = folder
            self._restore()
            # The data may be at a new path.
            config = folders.as_json(dataclasses.asdict(self.config))
            checkpoint.write_atomically(folder / folders.CONFIG, config)
        else:
            self.folder = folders.claim(folder, name, dataclasses.asdict(self.config))

    @property
    def model(self) -> Autoencoder:
        return Autoencoder.combine(self._carry.params, self._carry.state)

    def _prepare(self) -> None:
        config, pixels = self.config, self.images.train.pixels
        config.require_room(pixels.shape[1])
        if (pixels.min(0) == pixels.max(0)).all():
            hint = "" if config.grey else " once thresholded at one half; try --grey"
            raise ValueError(f"the training images in {config.data} are all the same{hint}")
        mean_image, variance = moments(self.images.train)
        model_key, self._key = jax.random.split(jax.random.key(config.seed))
        model = eqx.filter_jit(config.model)(mean_image, variance, model_key)
        params, state = model.partition()
        self._trainer = config.trainer(params)
        self._carry = training.start(self._trainer, params, state)
        self._checksum = self.images.checksum()
        # Tracing the loss meets every refusal that depends on the model, before a folder is made.
        batch = jax.ShapeDtypeStruct((config.batch_size, pixels.shape[1]), pixels.dtype)
        jax.eval_shape(config.loss(), params, state, batch, self._key, np.int32(0))

    def _restore(self) -> None:
        if not (self.folder / storage.CHECKPOINT).exists():
            return
        saved = checkpoint.Checkpoint(self.folder / storage.CHECKPOINT)
        require_same_images(self.folder, saved.record, self.images)
        _require_same(self.folder, saved.record["config"], dataclasses.asdict(self.config))
        self._carry = storage.restored(saved, self._carry)
        self.step, self.history = saved.record["step"], saved.record["history"]

    def _save(self) -> None:
        record = {
            "config": dataclasses.asdict(self.config),
            "pixels": self.images.train.pixels.shape[1],
            "data_checksum": self._checksum,
            "step": self.step,
            "history": self.history,
        }
        checkpoint.save(self.folder / storage.CHECKPOINT, storage.stored(self._carry), record)

    def train(self) -> Generator[dict[str, float], None, None]:
        """Train to the last step, yielding each row of the history.

        However it ends, the last finite state is in the checkpoint.
        """
        config, saved_at, saved_step = self.config, time.monotonic(), self.step
        reports = training.train(
            self._trainer,
            config.loss(),
            self._carry,
            self.images.train.pixels,
            key=self._key,
            steps=config.steps,
            batch_size=config.batch_size,
            first=self.step,
            block=int(np.clip(config.steps // 100, 1, 250)),
        )
        try:
            for step, carry, metrics in reports:
                history = [*self.history, {"step": step, **metrics}]
                self.step, self._carry, self.history = step, carry, history
                if time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
                    self._save()
                    saved_at, saved_step = time.monotonic(), step
                yield history[-1]
        except training.Diverged as error:
            kept = (
                f"step {self.step} is kept in {self.folder}" if self.step else "nothing was saved"
            )
            raise training.Diverged(
                f"{error}; {kept}. A new run with a lower --learning-rate may avoid it"
            ) from None
        finally:
            if self.step != saved_step:
                self._save()

    def finish(self) -> dict[str, Any]:
        """Score the model on the test images, and write the metrics and pictures."""
        model, shape = self.model, self.images.shape
        metrics = score(model, self.images)
        if isinstance(model.layer, HamiltonianLayer):
            field = model.layer.hamiltonian.transverse
            metrics["transverse_field"] = None if field is None else field.tolist()
        if isinstance(model.layer, CircuitLayer):
            metrics["entangling_angles"] = model.layer.params[model.layer.n_qubits :].tolist()
        checkpoint.write_atomically(self.folder / _METRICS, folders.as_json(metrics))
        with (self.folder / _HISTORY).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(self.history[0]))
            writer.writeheader()
            writer.writerows(self.history)
        steps, errors = ([row[name] for row in self.history] for name in ("step", "mse"))
        first = self.images.test._replace(pixels=self.images.test.pixels[:25]).floats()
        decoded = np.asarray(model.reconstruct(first, key=self._key))
        figures = (
            plot.learning_curve(steps, errors, metrics["test_mse"], metrics["mean_image_mse"]),
            plot.reconstructions(first.reshape(-1, *shape), decoded.reshape(-1, *shape)),
            plot.codes(np.asarray(model.codebook()).reshape(-1, *shape), metrics["code_counts"]),
        )
        for name, figure in zip(_PICTURES, figures, strict=True):
            figure.savefig(self.folder / name, dpi=120)
        return metrics


def _resumed_settings(folder: Path, asked: dict[str, Any]) -> dict[str, Any]:
    stored = folders.read_config(folder)
    known = {field.name for field in dataclasses.fields(Config)}
    if not isinstance(stored, dict) or stored.keys() != known:
        raise ValueError(f"{folder / folders.CONFIG} is not the config of a qjax run")
    _require_same(folder, stored, asked)
    return stored | asked


def _require_same(folder: Path, stored: dict[str, Any], asked: dict[str, Any]) -> None:
    """The data may have moved, since its checksum vouches for it. Nothing else may change."""
    config = Config.of(**stored)
    for name, value in asked.items():
        if name != "data" and getattr(config, name) != (
            tuple(value) if name == "hidden" else value
        ):
            raise ValueError(
                f"{folder} was begun with {name} = {getattr(config, name)}, not {value}; "
                "a resumed run keeps its settings"
            )
