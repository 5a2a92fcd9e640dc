"""A pytree of arrays and a JSON record, in one safetensors file. Loading runs no code."""

import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy

FORMAT_VERSION = 1


def _key(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that a crash leaves the old one whole."""
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save(path: Path, tree: Any, record: dict[str, Any], *, overwrite: bool = True) -> None:
    """Store each array under its path in the tree, with the record beside them."""
    arrays = {_key(at): np.array(leaf, order="C") for at, leaf in jax.tree.leaves_with_path(tree)}
    metadata = {"format_version": str(FORMAT_VERSION), "record": json.dumps(record)}
    content = safetensors.numpy.save(arrays, metadata)
    if overwrite:
        return write_atomically(path, content)
    try:
        path.touch(exist_ok=False)  # Of two writers, only one gets past this.
    except FileExistsError:
        raise FileExistsError(f"{path} exists; pass overwrite=True to replace it") from None
    try:
        write_atomically(path, content)
    except BaseException:
        path.unlink()
        raise


class Checkpoint:
    """A file that `save` wrote."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with safetensors.safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
                self.arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        except safetensors.SafetensorError as error:
            raise ValueError(f"{path} is damaged: {error}") from None
        version = metadata.get("format_version")
        if version != str(FORMAT_VERSION):
            raise ValueError(
                f"{path} has format version {version}, but this qjax reads {FORMAT_VERSION}"
            )
        self.record: dict[str, Any] = json.loads(metadata["record"])

    def restore[T](self, like: T) -> T:
        """The stored arrays, in the structure, shapes and types of `like`."""

        def fetch(at: Any, leaf: Any) -> jax.Array:
            array = self.arrays.get(_key(at))
            if array is None or array.shape != leaf.shape:
                raise ValueError(f"{self.path} is damaged: no {_key(at)} of shape {leaf.shape}")
            return jax.device_put(array.astype(leaf.dtype))

        return jax.tree.map_with_path(fetch, like)
