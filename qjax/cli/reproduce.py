"""`qjax reproduce`."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import tyro

from qjax.cli.train import Flag, Option


@dataclass(frozen=True)
class Reproduce:
    """Redraw a figure of Rudolph's thesis, or run a control for one."""

    name: tyro.conf.Positional[str] = ""
    """The experiment. See --list."""
    list: Flag = False
    """Show each experiment's figure and cost."""
    repeats: Option[int] = None
    """The runs at each point. Default: as in the thesis."""
    steps: Option[int] = None
    """The training steps of each run. Default: as in the thesis."""
    seed: int = 0
    """Decides every run's data, start and search."""
    out: Option[Path] = None
    """The folder to write. Default: a new one in runs/."""
    resume: Flag = False
    """Go on with the experiment in --out. Give the same options again."""

    def run(self) -> None:
        from qjax.experiments.figures import catalogue
        from qjax.experiments.reproduction import Reproduction

        if self.list:
            print(f"{'name':<30}{'figure':<9}{'2 cores':<10}shows")
            for each in catalogue().values():
                print(f"{each.name:<30}{each.figure:<9}{each.cost:<10}{each.shows}")
            return
        settings = dataclasses.asdict(self)
        del settings["list"]
        run = Reproduction(**settings)
        print(f"Running {self.name} in {run.study.folder}", flush=True)
        print("\n".join(run.finish()))
