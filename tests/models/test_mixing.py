import numpy as np
import pytest

from qjax.models import qbas, random_walk

BARS = np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0], [0, 1, 0, 1]])


def test_bars_move_the_walkers_apart_and_stripes_move_them_together():
    walk = random_walk(BARS[[0, 0, 2, 1]])
    np.testing.assert_allclose(walk.distance, 8**0.5 * np.array([1, 2, 2, 1]), rtol=1e-6)
    np.testing.assert_allclose(walk.drift, 2**0.5 * np.array([0, 0, 1, 1]), rtol=1e-6)


def test_qbas_of_known_sequences():
    """Four patterns take 4 · (1 + 1/2 + 1/3 + 1/4) = 8.3 reads, so a run is nine."""
    assert qbas(np.tile(BARS, (5, 1)), BARS) == (1, 1, 1)
    assert qbas(np.repeat(BARS, 9, 0), BARS) == (0.4, 1, 0.25)
    assert qbas(np.zeros((9, 4)), BARS) == (0, 0, 0)
    assert qbas([*BARS[[0, 1] * 3], *np.ones((3, 4))], BARS) == pytest.approx((4 / 7, 2 / 3, 0.5))


def test_a_perfect_samplers_recall():
    samples = np.random.default_rng(0).choice(BARS, 27_000)
    assert qbas(samples, BARS).recall == pytest.approx(1 - 0.75**9, abs=0.01)


def test_bad_input():
    with pytest.raises(ValueError, match="at least 9 samples, got 4"):
        qbas(BARS, BARS)
    with pytest.raises(ValueError, match=r"\(\.\.\., steps, 4\), got \(4, 3\)"):
        random_walk(BARS[:, :3])
    with pytest.raises(ValueError, match="binary"):
        random_walk(2 * BARS - 1)
