"""Launches Mosaic GPU kernels that are written thread by thread.

A program is one warpgroup of 128 threads. Every array in a kernel is one vector across those
threads, so a Python list of arrays is each thread's registers, and needs no layout or tiling.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from qjax.numerics.plan import plan

THREADS = 128


def floats(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def launch(body: Callable[..., None], programs: int, inputs: Any, outputs: Any, shared: Any) -> Any:
    """Run body(program, *inputs, *outputs, *shared) on references, and return the outputs.

    All three are tuples of pytrees. Of the outputs and the shared memory, only the shapes count.
    """
    from jax.experimental.pallas import mosaic_gpu as gpu  # It takes a second to import.

    tree = jax.tree.structure((*inputs, *outputs, *shared))

    def kernel(*refs: Any) -> None:
        # A Python number in a kernel must not become a 64-bit one.
        with jax.enable_x64(False):
            body(lax.axis_index("program"), *jax.tree.unflatten(tree, refs))

    kernel.__name__ = getattr(body, "func", body).__name__
    types = [floats(*a.shape) for a in jax.tree.leaves(outputs)]
    interpreted = plan().kernels == "interpreted"
    run = gpu.kernel(
        kernel,
        out_type=types,
        scratch_types=[gpu.SMEM(a.shape, a.dtype) for a in jax.tree.leaves(shared)],
        grid=(programs,),
        grid_names=("program",),
        # Automatic barriers would surround every store. Kernels call `barrier` themselves.
        compiler_params=gpu.CompilerParams(
            lowering_semantics=gpu.LoweringSemantics.Lane, unsafe_no_auto_barriers=True
        ),
        interpret=gpu.InterpretGPUParams() if interpreted else None,
    )
    if interpreted:
        # The interpreter has ordered effects, which a derivative rule cannot carry.
        run = functools.partial(jax.pure_callback, jax.jit(run), tuple(types))
    return jax.tree.unflatten(jax.tree.structure(outputs), run(*jax.tree.leaves(inputs)))


def barrier() -> None:
    """Wait until every thread is here. Call it between one thread's store and another's load."""
    from jax.experimental.pallas import mosaic_gpu as gpu

    gpu.commit_smem()


def window(start: Any, size: int = THREADS) -> Any:
    """The slice of a reference that gives each thread its numbers."""
    return jax.ds(start, size)


def dot(pairs: Iterable[tuple[Array, Array]]) -> Array:
    """A sum of products, as one chain of fused multiply-adds."""
    return functools.reduce(operator.add, itertools.starmap(operator.mul, pairs))


def padded(array: Array, multiple: int = THREADS) -> Array:
    """With zeros after its last axis, to fill whole programs."""
    return jnp.pad(array, [*[(0, 0)] * (array.ndim - 1), (0, -array.shape[-1] % multiple)])


def serves(dtype: Any) -> bool:
    """Whether the plan has kernels for this precision."""
    return plan().kernels != "off" and dtype == jnp.float32


def on_card[T](kernel: Callable[[], T], otherwise: Callable[[], T]) -> T:
    """Run a kernel, unless the program turns out to be for the host's CPU."""
    if plan().kernels == "interpreted":
        return kernel()
    return lax.platform_dependent(cuda=kernel, default=otherwise)
