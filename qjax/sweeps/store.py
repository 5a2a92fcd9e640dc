"""A sweep's folder: what was asked for, and a file for each finished chunk."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from qjax.sweeps.programs import Columns
from qjax.training import checkpoint

SETTINGS = "sweep.json"

type Chunk = tuple[np.ndarray, Columns]
"""The numbers of some runs, and their results."""


def opened(folder: Path, settings: dict[str, Any], resume: bool) -> list[Chunk]:
    """Claim the folder or check that it holds this sweep, and return the chunks that are done."""
    path, settings = folder / SETTINGS, {"format_version": checkpoint.FORMAT_VERSION, **settings}
    begun, files = path.exists(), sorted(folder.glob("runs-*.safetensors"))
    if begun and not resume:
        raise FileExistsError(f"{folder} already holds a sweep; resume it, or use another folder")
    if files and not begun:
        raise FileExistsError(f"{folder} holds a sweep's runs, but has lost its {SETTINGS}")
    if begun:
        require_same(path, settings)
    chunks = []
    for saved in map(checkpoint.Checkpoint, files):
        columns = {name: saved.arrays[f"1/{name}"] for name in saved.record["columns"]}
        chunks.append((saved.arrays["0"], columns))
    if jax.process_count() > 1:
        multihost_utils.assert_equal(len(files), f"Every process must see the same {folder}.")
    if not begun and jax.process_index() == 0:
        folder.mkdir(parents=True, exist_ok=True)
        checkpoint.write_atomically(path, json.dumps(settings, indent=2).encode())
    return chunks


def require_same(path: Path, settings: dict[str, Any]) -> None:
    """Refuse settings other than those in this JSON file."""
    try:
        stored = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    for name in settings | stored:
        if (old := stored.get(name, "unset")) != (new := settings.get(name, "unset")):
            raise ValueError(
                f"{path.parent} was begun with {name} = {old}, not {new}; "
                "a resumed sweep keeps its settings"
            )


def save(folder: Path, chunk: Chunk) -> None:
    if jax.process_index() == 0:
        path = folder / f"runs-{chunk[0][0]:08}.safetensors"
        checkpoint.save(path, chunk, {"columns": list(chunk[1])})
