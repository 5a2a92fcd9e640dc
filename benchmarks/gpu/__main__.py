"""Runs each part of the check in a process of its own, and writes one report."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

PARTS = (
    *("machine", "accuracy", "kernels"),
    *("thermal", "bandwidth", "train", "training", "circuits", "peer"),
)
_SECONDS = 470
_SCRIPT = "from benchmarks.gpu.parts import {0}; [print(line, flush=True) for line in {0}()]"


def run(script: str, seconds: float) -> tuple[str, str]:
    """What a script printed, and why it failed if it did."""
    environment = os.environ | {"PYTHONUTF8": "1"}
    with subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            printed, errors = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            process.kill()
            return process.communicate()[0], f"stopped after {seconds:.0f} s"
    failure = f"exit status {process.returncode}\n{errors[-2000:]}" if process.returncode else ""
    return printed, failure


def check(scripts: dict[str, str], report: Path, seconds: float = _SECONDS) -> list[str]:
    """The names of the parts that failed. The report grows as each part ends.

    A part may take a third of the time, so one that hangs leaves enough for the others.
    """
    failed, end = [], time.monotonic() + seconds
    with report.open("w", encoding="utf-8") as file:

        def write(text: str) -> None:
            for stream in (file, sys.stdout):
                print(text, file=stream, flush=True)

        write("# qjax GPU check")
        for name, script in scripts.items():
            began = time.monotonic()
            printed, failure = run(script, min(seconds / 3, end - began))
            verdict = "FAILED" if failure else "passed"
            write(
                f"\n## {name}: {verdict} in {time.monotonic() - began:.0f} s\n\n{printed.rstrip()}"
            )
            if failure:
                failed.append(name)
                write(f"\n```\n{failure.rstrip()}\n```")
        write(f"\nFailed: {', '.join(failed)}." if failed else "\nEvery part passed.")
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--report", type=Path, default="gpu-report.md", help="the file to write")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="these parts alone")
    options = parser.parse_args()
    names = dict.fromkeys(["machine", *options.only])
    return bool(check({name: _SCRIPT.format(name) for name in names}, options.report))


if __name__ == "__main__":
    sys.exit(main())
