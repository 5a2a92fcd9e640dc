"""Spreading a batch over every device, on every machine."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import AxisType, Mesh, PartitionSpec

AXIS = "qjax"


def mesh() -> Mesh:
    return Mesh(jax.devices(), (AXIS,), (AxisType.Auto,))


def all_devices() -> Any:
    """A context in which populations, training batches and simulated batches use every device."""
    return jax.set_mesh(mesh())


def _devices() -> int:
    """How many devices there are to spread over here."""
    current = jax.sharding.get_abstract_mesh()
    return current.shape[AXIS] if AXIS in current.auto_axes else 1


def spread[T](tree: T) -> T:
    """Ask that each array's first axis be cut among the devices."""
    if _devices() == 1:
        return tree
    return jax.tree.map(
        lambda a: jax.lax.with_sharding_constraint(a, PartitionSpec(AXIS)) if a.ndim else a, tree
    )


def gathered[T](tree: T) -> T:
    """Ask that every device hold each array whole, so that any process can read it."""
    return tree if _devices() == 1 else jax.lax.with_sharding_constraint(tree, PartitionSpec())


def in_shares[T](function: Callable[..., T], *args: Any) -> T:
    """Apply a function of batch-first arrays on each device, to that device's share of the batch.

    Left to itself, XLA would gather a kernel's whole batch on to every device.
    """
    total, count = len(jax.tree.leaves(args)[0]), _devices()
    if count == 1 or total <= 1:
        return function(*args)
    padded = jax.tree.map(
        lambda a: jnp.pad(a, [(0, -total % count), *[(0, 0)] * (a.ndim - 1)], "edge"), args
    )
    split = PartitionSpec(AXIS)
    shared = jax.shard_map(function, in_specs=split, out_specs=split, check_vma=False)
    return jax.tree.map(lambda a: a[:total], shared(*padded))
