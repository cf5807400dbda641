from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from ringwatch.console import stage_progress
from ringwatch.errors import InputError
from ringwatch.simulator import Simulation, simulate
from ringwatch_jobs.storage import publish


def write_demo(folder: Path, simulation: Simulation | None = None) -> Path:
    """Put simulated data and its configuration in a folder, unless they are there; returns the latter."""
    config, data, draft = folder / "demo.yaml", folder / "data", folder / "data.partial"
    if not config.exists():
        if folder.is_file() or data.exists() or (folder / "work").exists():
            raise InputError(f"{folder} holds other data; give the demo a folder of its own with --dir.")
        folder.mkdir(parents=True, exist_ok=True)
        config.write_bytes((files("ringwatch") / "demo.yaml").read_bytes())
    if not data.exists():
        with stage_progress("simulate") as progress:
            rows = simulate(draft, replace(simulation or Simulation(), real_tables=True))
            publish(draft, data)
            progress.finish(f"{rows:,} payments in {data}")
    return config
