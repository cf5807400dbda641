"""Grade every arm on every public set from its exported scores, with one set of defaults.

Results are appended to a file, and a repeat takes up where the last one stopped.
"""

import argparse
import json
import shutil
import time
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import yaml
from sklearn.metrics import average_precision_score, roc_auc_score

from grids import read_results, run_in_parallel
from public_sets import SETS, Protocol
from ringwatch.cli import main as ringwatch

ALONE = {"stack": "never"}
UNEDITED = {"augment": {"use": "never"}}
# In this order, an arm that differs from the last only in what is shipped trains nothing again.
ARMS: dict[str, dict[str, Any]] = {
    "shipped": {},
    "detector": {"detector": ALONE},
    "trees": {"detector": {"stack": "trees"}},
    "no edges": {"detector": ALONE | {"without": ["edges"]}} | UNEDITED,
    "trees, no edges": {"detector": {"stack": "trees", "without": ["edges"]}} | UNEDITED,
    "no sign": {"detector": ALONE | {"without": ["sign"]}} | UNEDITED,
    "no prototypes": {"detector": ALONE | {"without": ["prototypes"]}} | UNEDITED,
    "paper": {"detector": ALONE | {"preset": "paper"}} | UNEDITED,
    "gat": {"detector": ALONE | {"preset": "gat"}} | UNEDITED,
}
METRICS = {"AP": average_precision_score, "ROC AUC": roc_auc_score}


def grade(protocol: Protocol, folder: Path, changes: dict[str, Any]) -> dict[str, Any]:
    """Train and score by the command line. Each arm starts afresh, and is promoted however weak it is."""
    config, work = folder / "config.yaml", folder / "work"
    config.write_text(
        yaml.safe_dump(protocol.config | changes | {"workspace": "work", "promotion": "manual"})
    )
    for published in ("registry", "scores", "models"):
        shutil.rmtree(work / published, ignore_errors=True)
    first, last, started = str(protocol.first_day.date()), str(protocol.last_day.date()), time.perf_counter()
    scoring = ["score", "--date", first, "--to", last, "--allow-empty"]
    for command in (["train", "--as-of", first], ["promote"], scoring):
        try:
            ringwatch([*command, "-c", str(config)])
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(f"ringwatch {command[0]} failed on {config.read_text()}") from stop
    scores = (
        pd.read_parquet(work / "scores", columns=["id", "score"]).set_index("id").score[protocol.truth.index]
    )
    metrics = json.loads(next(work.glob("models/*/metrics.json")).read_text())
    return {
        "metric": protocol.metric,
        "figure": METRICS[protocol.metric](protocol.truth, scores),
        "validation_ap": metrics["validation"]["average_precision"],
        "shipped": metrics["shipped"],
        "edits_kept": metrics["augmentation"]["kept"],
        "seconds": round(time.perf_counter() - started),
    }


def run_arms(name: str, seed: int, arms: list[str], data: Path, results: Path) -> None:
    with TemporaryDirectory() as folder, results.with_suffix(".log").open("a") as log:
        protocol = SETS[name](data, Path(folder), seed)
        for arm in arms:
            with redirect_stdout(log):
                graded = grade(protocol, Path(folder), ARMS[arm] | {"seed": seed})
            with results.open("a") as file:
                print(json.dumps({"set": name, "seed": seed, "arm": arm, **graded}), file=file)
            print(f"{name}, seed {seed}, {arm}: {graded['figure']:.3f} in {graded['seconds']} s", flush=True)


def table(results: list[dict[str, Any]]) -> str:
    """Mean and standard deviation over the seeds, in Markdown. One seed has no deviation."""
    figures = pd.DataFrame(results).groupby(["arm", "set"]).figure
    spread = figures.std().map(lambda deviation: f" ± {deviation:.3f}" if deviation >= 0 else "")
    cells = (figures.mean().map("{:.3f}".format) + spread).unstack(fill_value="")
    names = [name for name in SETS if name in cells]
    rows = [[arm, *cells.loc[arm, names]] for arm in ARMS if arm in cells.index]
    return "\n".join(f"| {' | '.join(row)} |" for row in [["arm", *names], ["---"] * (len(names) + 1), *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with one folder for each set")
    parser.add_argument("--results", type=Path, default=Path("build/quality.jsonl"))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--seeds", nargs="+", type=int, choices=range(3), default=range(3))
    parser.add_argument(
        "--jobs", type=int, default=2, help="how many sets run at once; each needs up to 10 GB"
    )
    options = parser.parse_args()
    options.results.parent.mkdir(parents=True, exist_ok=True)
    done = {(result["set"], result["seed"], result["arm"]) for result in read_results(options.results)}
    cases = []
    for name, seed in product(options.sets, options.seeds):
        if arms := [arm for arm in options.arms if (name, seed, arm) not in done]:
            cases.append((name, seed, arms, options.data.resolve(), options.results))
    run_in_parallel(run_arms, cases, options.jobs)
    print(table(read_results(options.results)))


if __name__ == "__main__":
    main()
