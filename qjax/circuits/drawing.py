"""A circuit as text."""

from collections.abc import Iterable, Iterator

from qjax.circuits.channels import RESET
from qjax.circuits.gates import Rotation
from qjax.circuits.instructions import Block, Gate, Instruction, Measure

_WIDTH = 100

Labels = dict[int, str]


def _gate_labels(gate: Gate) -> Labels:
    first = gate.definition.factors[0]
    name = gate.name.removeprefix("c3").lstrip("c").upper()
    names = [name] * len(gate.targets)
    if gate.name == "rotate" and isinstance(first, Rotation):
        names = [f"R[{letter}]" for letter in first.strings[0][0]]
    elif name == "SWAP":
        names = ["×", "×"]
    elif len(names) > 1:
        names = [f"{name}:{i}" for i in range(len(names))]
    angles = f"({', '.join(map(str, gate.angles))})" if gate.angles else ""
    names = [f"{name}{'†' * gate.inverted}{angles}" for name in names or ["PHASE"]]
    if not gate.targets:
        # A controlled global phase is drawn on its last control.
        dots = ["○●"[value] for value in gate.control_values] or [""]
        return dict(zip(gate.wires or (0,), [*dots[:-1], dots[-1] + names[0]], strict=True))
    dots = ["○●"[value] for value in gate.control_values]
    return dict(zip(gate.wires, dots + names, strict=True))


def _labels(instructions: Iterable[Instruction]) -> Iterator[Labels]:
    for entry in instructions:
        if isinstance(entry, Gate):
            yield _gate_labels(entry)
        elif isinstance(entry, Measure):
            yield {entry.wires[0]: f"M→c{entry.bit}"}
        elif isinstance(entry, Block):
            repeats = entry.attempts is not None
            yield dict.fromkeys(entry.wires, "[repeat" if repeats else f"[if {entry.condition}")
            yield from _labels(entry.body)
            if entry.otherwise:
                yield dict.fromkeys(entry.wires, "else")
                yield from _labels(entry.otherwise)
            yield dict.fromkeys(entry.wires, f"until {entry.condition}]" if repeats else "]")
        else:
            name = "|0>" if entry.channel == RESET else f"~{entry.channel.name}"
            yield dict.fromkeys(entry.wires, name)


def diagram(n_qubits: int, instructions: Iterable[Instruction]) -> str:
    """One line a wire, with a line of links between each two. Long circuits wrap."""
    rows = 2 * n_qubits - 1
    columns: list[Labels] = []
    free = [0] * rows
    for labels in filter(None, _labels(instructions)):
        span = range(2 * min(labels), 2 * max(labels) + 1)
        # A condition must follow the measurements that it reads, whatever their wires.
        waits = any(label.startswith("[") for label in labels.values())
        place = len(columns) if waits else max(free[row] for row in span)
        if place == len(columns):
            columns.append({})
        for row in span:
            columns[place][row] = "│" if row % 2 else labels.get(row // 2, "┼")
            free[row] = place + 1

    fills = ["─ "[row % 2] for row in range(rows)]
    margin = len(f"q{n_qubits - 1} ")
    start = [("" if row % 2 else f"q{row // 2}").ljust(margin) + fills[row] for row in range(rows)]
    pages = [start]
    for column in columns:
        width = max(map(len, column.values()))
        if len(pages[-1][0]) + width >= _WIDTH and pages[-1] != start:
            pages.append(start)
        pages[-1] = [
            line + column.get(row, "").center(width, fills[row]) + fills[row]
            for row, line in enumerate(pages[-1])
        ]
    return "\n\n".join("\n".join(line.rstrip() for line in page) for page in pages)
