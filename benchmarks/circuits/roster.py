"""Which peers run in which case. One is left out only where trials put it far from the fastest."""

from collections.abc import Iterator

from benchmarks.circuits.cases import Case


def roster(case: Case, task: str) -> Iterator[tuple[str, str]]:
    """Each peer and its variant."""
    if task == "sample":
        yield from _samplers(case)
        return
    if task in ("Estimator", "Sampler"):
        yield from (("Aer", variant) for variant in ("", "unfused", "late binding"))
        return
    # Unrolled layers run no faster than scanned ones, and take four times as long to compile.
    form = "unrolled" if case.family in ("QFT", "random") else "scanned"
    yield "TensorCircuit", form
    # PennyLane keeps up with TensorCircuit on the smallest states and on a few of middle size.
    # At 10 and 12 qubits it is 2 to 6 times slower, and long layers take it minutes to compile.
    if case.qubits <= 6 or (case.family in ("layered", "QAOA") and 14 <= case.qubits <= 16):
        yield "PennyLane", form
    # From 20 qubits, Qulacs's gradient takes three times as long as Lightning's.
    if task == "forward" or case.qubits < 20:
        yield "Qulacs", ""
    if task == "forward":
        yield "Qulacs", "fused"
    # Up to 6 qubits, the cost of a call makes Lightning and Aer several times slower than Qulacs.
    if case.qubits > 6:
        yield "Lightning", ""
    if case.qubits > 6 and task == "forward":
        yield from (("Lightning", "state"), ("Aer", ""))
    if case.qubits >= 14 and task == "forward":  # Aer fuses no smaller circuit.
        yield "Aer", "unfused"


def _samplers(case: Case) -> list[tuple[str, str]]:
    trajectories = [("Aer", ""), ("Aer", "branching"), ("Qulacs", "trajectories")]
    if case.family == "dynamic":
        return trajectories
    if case.family == "noisy":
        # A density matrix of 12 qubits is 4,096 states' work, and the shots are far fewer.
        exact = [("Aer", "density matrix"), ("Qulacs", "density matrix")]
        return trajectories + (exact if 2**case.qubits < case.shots else [])
    return [("Aer", ""), ("Aer", "unfused"), ("Qulacs", ""), ("Qulacs", "fused")]
