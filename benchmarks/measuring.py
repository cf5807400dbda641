"""Wall time and peak memory of a command, with every process that it starts."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "SPARK_LOCAL_IP": "127.0.0.1",
}


def measure(name: str, *command: str | Path, quiet: bool = False, **environment: str) -> float:
    """Prints both, and returns the seconds."""
    output = subprocess.DEVNULL if quiet else None
    started, peak, own = time.perf_counter(), 0, 0
    process = psutil.Popen(command, env=ENVIRONMENT | environment, stdout=output, stderr=output)
    while process.poll() is None:
        with suppress(psutil.Error):
            sizes = [part.memory_info().rss for part in [process, *process.children(True)]]
            peak, own = max(peak, sum(sizes)), max(own, sizes[0])
        time.sleep(0.2)
    if process.returncode:
        sys.exit(f"{name} failed with status {process.returncode}")
    seconds = time.perf_counter() - started
    print(
        f"== {name}: {seconds:.0f} s, {peak / 1e9:.1f} GB, of which its own process at most {own / 1e9:.1f}",
        flush=True,
    )
    return seconds
