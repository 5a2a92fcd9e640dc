"""A batched JAX expectation value as a trial, the same for qjax and for its peers."""

from collections.abc import Callable
from typing import Any

import jax

from benchmarks.circuits.clock import Trial
from benchmarks.timing import compiled


def with_gradient(expval: Callable[..., jax.Array]) -> Callable[..., tuple[jax.Array, jax.Array]]:
    """Each entry's value and its gradient in the first argument."""

    def both(params: jax.Array, *rest: Any) -> tuple[jax.Array, jax.Array]:
        values, pull_back = jax.vjp(lambda p: expval(p, *rest), params)
        return values, pull_back(jax.numpy.ones_like(values))[0]

    return both


def jitted(function: Callable[..., Any], read: Callable[[Any], Any], *args: Any) -> Trial:
    jax.clear_caches()
    program = compiled(function, *jax.device_put(args))
    return Trial(
        lambda: jax.block_until_ready(program.run()),
        read,
        compile_seconds=program.compile_seconds,
        peak_bytes=program.peak_bytes,
    )


def expectation(expval: Callable[..., jax.Array], task: str, *args: Any) -> Trial:
    function = with_gradient(expval) if task == "gradient" else expval
    return jitted(function, lambda result: [x[-1] for x in jax.tree.leaves(result)], *args)
