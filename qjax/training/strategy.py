"""evosax's CMA-ES on flat vectors, mended in three ways.

Tied fitness is ranked strictly, since ties corrupt evosax's weights and collapse the step size.
Every rate is derived from the number of parents. The covariance is diagonalised only on request.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from evosax.algorithms.distribution_based.cma_es import CMA_ES, Params, State, eigen_decomposition
from jax import Array, lax


def ranks(fitness: Array) -> Array:
    """0 for the best member, and so on. Ties go by position, and NaN comes last."""
    fitness = jnp.where(jnp.isnan(fitness), jnp.inf, fitness)
    earlier = np.tri(len(fitness), k=-1, dtype=bool)
    return jnp.where(earlier, fitness <= fitness[:, None], fitness < fitness[:, None]).sum(1)


def _rates(n: int, population: int, parents: int) -> dict[str, Any]:
    """The defaults of N. Hansen, "The CMA Evolution Strategy: A Tutorial", for any μ."""
    middle = (population + 1) / 2 if parents == population // 2 else parents + 0.5
    raw = np.log(middle / np.arange(1, population + 1))
    good, bad = raw[:parents], raw[parents:]
    mu_eff = good.sum() ** 2 / (good**2).sum()
    c_1 = 2 / ((n + 1.3) ** 2 + mu_eff)
    c_mu = min(1 - c_1, 2 * (mu_eff + 1 / mu_eff - 1.75) / ((n + 2) ** 2 + mu_eff))
    penalty = min(
        1 + c_1 / c_mu,
        1 + 2 * bad.sum() ** 2 / (bad**2).sum() / (mu_eff + 2),
        (1 - c_1 - c_mu) / (n * c_mu),
    )
    c_std = (mu_eff + 2) / (n + mu_eff + 5)
    return {
        "weights": np.concatenate([good / good.sum(), -penalty * bad / bad.sum()]),
        "mu_eff": mu_eff,
        "c_mean": 1,
        "c_std": c_std,
        "d_std": 1 + 2 * max(0, np.sqrt((mu_eff - 1) / (n + 1)) - 1) + c_std,
        "c_c": (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n),
        "c_1": c_1,
        "c_mu": c_mu,
        "chi_n": np.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2)),
    }


class _LazyCMA(CMA_ES):
    """Samples from the axes that the state already holds. `tell` takes the key that `ask` had."""

    def _noise(self, key: Array, state: State) -> Array:
        return jax.random.normal(key, (self.population_size, self.num_dims), state.mean.dtype)

    def _ask(self, key: Array, state: State, params: Params) -> tuple[Array, State]:
        return state.mean + state.std * ((self._noise(key, state) * state.D) @ state.B.T), state

    def _tell(
        self, key: Array, population: Array, weights: Array, state: State, params: Params
    ) -> State:
        # The whitened steps are the noise, so no product with the covariance need recover them.
        noise = self._noise(key, state)
        mean, steps, step = self.update_mean(population, weights, state.mean, state.std, params)
        whitened = (state.B * (jnp.maximum(weights, 0) @ noise)).sum(1)
        p_std = self.update_p_std(state.p_std, whitened, params)
        length = jnp.linalg.norm(p_std)
        steady = self.h_std(length, state.generation_counter, params)
        p_c = self.update_p_c(state.p_c, steady, step, params)
        terms = self.delta_h_std(steady, params), self.rank_one(p_c)
        covariance = self.update_C(state.C, *terms, self.rank_mu(weights, steps, noise), params)
        std = self.update_std(state.std, length, params)
        return state.replace(mean=mean, std=std, p_std=p_std, p_c=p_c, C=covariance)


class Strategy:
    """CMA-ES for one size of problem. Its products run at full precision on every device."""

    def __init__(self, size: int, population: int, parents: int, dtype: np.dtype) -> None:
        rates = _rates(size, population, parents)
        self.parents = parents
        change = rates["c_1"] + rates["c_mu"]
        self.refresh_period = max(1, int(min(2 / size, 0.1) / change))
        """In this many generations the covariance changes by 2/size, and by a tenth at most."""
        rates |= {"std_init": 1, "std_min": np.finfo(dtype).tiny ** 0.5, "std_max": 1e8}
        self._params = Params(**{name: np.asarray(rate, dtype) for name, rate in rates.items()})
        with jax.ensure_compile_time_eval():
            self._evosax = _LazyCMA(
                population,
                np.zeros(size, dtype),
                fitness_shaping_fn=lambda _, fitness, state, params: params.weights[ranks(fitness)],
                metrics_fn=lambda *_: {},
            )

    def init(self, mean: Array, step_size: Array | float) -> State:
        state = self._evosax.init(jax.random.key(0), mean, self._params)
        state = jax.tree.map(
            lambda a: jnp.asarray(a, mean.dtype), state.replace(std=step_size, best_solution=mean)
        )
        return state.replace(generation_counter=jnp.zeros((), jnp.int32))

    def ask(self, key: Array, state: State, step: Array) -> tuple[Array, State]:
        """A population. `step` comes from the loop, so under `vmap` the branch stays a branch."""
        with jax.default_matmul_precision("highest"):
            axes, lengths = lax.cond(
                (step % self.refresh_period == 0) & (step > 0),
                lambda: tuple(a.astype(state.C.dtype) for a in eigen_decomposition(state.C)[1:]),
                lambda: (state.B, state.D),
            )
            return self._evosax.ask(key, state.replace(B=axes, D=lengths), self._params)

    def tell(self, key: Array, population: Array, fitness: Array, state: State) -> State:
        with jax.default_matmul_precision("highest"):
            new, _ = self._evosax.tell(key, population, fitness, state, self._params)
        return jax.tree.map(lambda a, b: a.astype(b.dtype), new, state)


strategy = functools.lru_cache(maxsize=64)(Strategy)
"""evosax compiles again for each instance, so equal problems share one."""
