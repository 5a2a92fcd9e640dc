"""Many independent runs as one vectorised program."""

from qjax.sweeps.driver import sweep
from qjax.sweeps.runs import Run

__all__ = ["Run", "sweep"]
