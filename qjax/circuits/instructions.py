"""The entries of a circuit. `Circuit`'s methods check them; these records check nothing."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from qjax.circuits.angles import Angle
from qjax.circuits.channels import Channel
from qjax.circuits.gates import Constant, Definition


@dataclass(frozen=True, slots=True)
class Gate:
    definition: Definition
    wires: tuple[int, ...]
    """The controls, and then the definition's targets."""
    angles: tuple[Angle, ...] = ()
    control_values: tuple[int, ...] = ()
    """The bit that each control must hold. The definition's own controls come last."""
    inverted: bool = False
    angle_noise: float = 0.0

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def controls(self) -> tuple[int, ...]:
        return self.wires[: len(self.control_values)]

    @property
    def targets(self) -> tuple[int, ...]:
        return self.wires[len(self.control_values) :]

    @property
    def prepared(self) -> Constant | None:
        """The state that this gate makes from |0>, if it is a plain state preparation."""
        first = self.definition.factors[0]
        plain = self.name == "prepare" and not (self.inverted or self.control_values)
        return first if plain and isinstance(first, Constant) else None


@dataclass(frozen=True, slots=True)
class Noise:
    """A channel. A reset is one too."""

    channel: Channel
    wires: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Measure:
    wires: tuple[int]
    bit: int


@dataclass(frozen=True, slots=True)
class Condition:
    """Whether the classical bits hold `value`, or don't. The first bit is its lowest."""

    bits: tuple[int, ...]
    value: int
    negated: bool = False

    def __str__(self) -> str:
        return f"c{','.join(map(str, self.bits))}{'≠' if self.negated else '='}{self.value}"


@dataclass(frozen=True, slots=True)
class Block:
    """Instructions under classical control."""

    condition: Condition
    body: tuple["Instruction", ...]
    otherwise: tuple["Instruction", ...] = ()
    attempts: int | None = None
    """None: run the body if the condition holds. A number: repeat it until it does."""

    @property
    def wires(self) -> tuple[int, ...]:
        return tuple(sorted({w for inner in (*self.body, *self.otherwise) for w in inner.wires}))


Simple = Gate | Noise | Measure
Instruction = Simple | Block


def walk(instructions: Iterable[Instruction]) -> Iterator[Instruction]:
    """Every instruction, those inside blocks too."""
    for instruction in instructions:
        yield instruction
        if isinstance(instruction, Block):
            yield from walk((*instruction.body, *instruction.otherwise))


def unrolled_length(instructions: Iterable[Instruction]) -> int:
    """How many instructions there are once every attempt of every repeat is written out."""
    return sum(
        (entry.attempts or 1) * (1 + unrolled_length(entry.body + entry.otherwise))
        if isinstance(entry, Block)
        else 1
        for entry in instructions
    )


def rewritten(
    instructions: Iterable[Instruction], rule: Callable[[Simple], Iterable[Instruction]]
) -> tuple[Instruction, ...]:
    """Replace each instruction, those inside blocks too, by what the rule makes of it."""
    result: list[Instruction] = []
    for old in instructions:
        if isinstance(old, Block):
            body, otherwise = rewritten(old.body, rule), rewritten(old.otherwise, rule)
            result.append(replace(old, body=body, otherwise=otherwise))
        else:
            result.extend(rule(old))
    return tuple(result)
