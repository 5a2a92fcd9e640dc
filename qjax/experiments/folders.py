"""Finding and claiming a run's folder, so that no run is ever overwritten."""

import contextlib
import itertools
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

RUNS = Path("runs")
CONFIG = "config.json"


def as_json(value: Any) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()


def require_unused(folder: Path, files: Iterable[str], way_out: str) -> None:
    """Refuse a folder that holds any of the files that a run writes."""
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is not a folder; choose another --out")
    for name in files:
        if (folder / name).exists():
            raise FileExistsError(f"{folder} already holds {name}; {way_out}")


def fresh(parent: Path, name: str) -> Path:
    """Make a new folder in `parent`: NAME, NAME-2 and so on."""
    parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        folder = parent / (name if number == 1 else f"{name}-{number}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def claim(folder: Path | None, name: str, config: dict[str, Any]) -> Path:
    """Write the config to the folder, or else to a new one in runs/."""
    folder = folder or fresh(RUNS, name)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / CONFIG).open("xb") as file:
        file.write(as_json(config))
    return folder


def latest() -> Path:
    """The run in runs/ that was begun or resumed last."""
    configs = list(RUNS.glob(f"*/{CONFIG}"))
    if not configs:
        raise FileNotFoundError(f"there is no run to resume in {RUNS}/; name one with --out")
    return max(configs, key=lambda path: path.stat().st_mtime_ns).parent


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG
    if not path.is_file():
        raise FileNotFoundError(f"{folder} holds no run to resume: it has no {CONFIG}")
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from None
