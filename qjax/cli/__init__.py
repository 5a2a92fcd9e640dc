"""The `qjax` command. It parses and prints, and imports JAX only once there is work to do."""

import os
import sys
from collections.abc import Sequence

import tyro

from qjax.cli import device
from qjax.cli.reproduce import Reproduce
from qjax.cli.sample import Sample
from qjax.cli.train import Train
from qjax.cli.validate import Validate
from qjax.numerics.cores import cpu_count


def main(args: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    command = tyro.extras.subcommand_cli_from_dict(
        {"train": Train, "sample": Sample, "reproduce": Reproduce, "validate": Validate},
        prog="qjax",
        description="Neural networks with qubit layers.",
        args=args,
    )
    try:
        if isinstance(command, Reproduce):
            # With a spare thread in XLA's pool, a sweep can give every core a chunk.
            os.environ.setdefault("PJRT_NPROC", str(cpu_count() + 1))
        device.announce()
        command.run()
    except (ValueError, OSError, MemoryError, ArithmeticError, ModuleNotFoundError) as error:
        print(f"qjax: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        hint = (
            "; --resume goes on from the last checkpoint"
            if isinstance(command, Train | Reproduce)
            else ""
        )
        print(f"qjax: interrupted{hint}", file=sys.stderr)
        return 130
    return 0
