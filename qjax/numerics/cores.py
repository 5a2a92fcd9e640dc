"""How many CPU cores this process may use. It imports no JAX, so it can be asked first."""

import os


def cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
