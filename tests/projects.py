"""A small simulated project on disk, driven through the command line in this process."""

import shutil
import subprocess
from copy import deepcopy
from datetime import UTC, datetime

import pyarrow.parquet as pq
import yaml

from ringwatch.cli import main
from ringwatch.simulator import Simulation, simulate
from ringwatch.stages.shard_files import Layout
from ringwatch.workspace import Workspace, read_json

AS_OF = datetime(2026, 2, 10, tzinfo=UTC)
DAY = "2026-02-10"
TIDY = {
    "workspace": "work",
    "transactions": {
        **{"path": "data/payments", "id": "tx_id", "time": "created_at", "source": "account"},
        **{"target": "counterparty", "shared_ids": True, "amount": "amount", "type": "channel"},
        **{"links": ["device"], "features": ["category"]},
    },
    "labels": {"path": "data/chargebacks", "known_at": "reported_at", "unlisted": "genuine", "delay": "5d"},
}
SMALL = {
    "history": "8d",
    "split": {"train": "22d", "validation": "6d", "test": "6d"},
    "walks": {"count": 1500, "length": 6},
    "augment": {"use": "always", "steps": 40},
    "detector": {"epochs": 6},
    "alerts": {"budget": 5},
}


class Project:
    def __init__(self, folder):
        self.folder, self.config, self.work = folder, folder / "demo.yaml", folder / "work"

    @classmethod
    def create(cls, folder):
        simulate(folder / "data", Simulation(days=45, rows_per_day=150))
        return cls.of(folder, TIDY | SMALL)

    @classmethod
    def of(cls, folder, config, **tables):
        project = cls(folder)
        for name, frame in tables.items():
            (folder / "data" / name).mkdir(parents=True)
            project.write(name, frame)
        project.config.write_text(yaml.safe_dump(config))
        return project

    def copy(self, folder, with_models=True):
        left_out = ("runs", "scores", "logs", "rings", "nights") if with_models else ("work",)
        shutil.copytree(self.folder, folder, ignore=shutil.ignore_patterns(*left_out))
        return Project(folder)

    def configure(self, **changes):
        config = yaml.safe_load(self.config.read_text())
        for key, value in deepcopy(changes).items():
            config[key] = config.get(key, {}) | value if isinstance(value, dict) else value
        self.config.write_text(yaml.safe_dump(config))
        return self

    def run(self, *arguments):
        """The exit status."""
        try:
            main([*arguments, "-c", str(self.config)])
        except SystemExit as stop:
            return stop.code

    def start(self, *arguments, **options):
        """In a process of its own."""
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(["ringwatch", *arguments, "-c", self.config], **output | options)

    def read(self, table):
        return pq.read_table(self.folder / "data" / table).to_pandas()

    def write(self, table, frame, files=1):
        folder = self.folder / "data" / table
        shutil.rmtree(folder)
        folder.mkdir()
        for part in range(files):
            frame.iloc[part::files].to_parquet(folder / f"{part}.parquet")

    def export(self, day=DAY):
        return self.work / "scores" / f"date={day}" / "scores.parquet"

    def scores(self, day=DAY):
        return pq.ParquetFile(self.export(day)).read().to_pandas().set_index("id")

    def rings(self, day=DAY):
        return pq.ParquetFile(self.work / "rings" / f"date={day}" / "rings.parquet").read().to_pandas()

    def models(self):
        return sorted((self.work / "models").glob("*"))

    def metrics(self):
        return read_json(self.models()[0] / "metrics.json")

    def decisions(self):
        return [read_json(file) for file in sorted(self.work.glob("registry/*"))]

    def output(self, stage):
        """Of the only training run."""
        (run,) = self.work.glob("runs/train-*")
        return Workspace(self.work).output(run.name, stage)

    def layout(self):
        return Layout.of(self.output("graph").summary)

    def published(self):
        files = (file for name in ("scores", "models", "registry") for file in (self.work / name).rglob("*"))
        return {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in files if file.is_file()}
