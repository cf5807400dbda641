"""Run the parts of the benchmark over paired seeds, and print means with 95% intervals.

Results are appended to a file for each part, and a repeat takes up where the last one stopped. `repair`,
`ablations`, `edits` and `paper` need no Spark.
"""

import argparse
import json
from itertools import product
from pathlib import Path

import pandas as pd
from scipy import stats

from augment.downstream import downstream
from augment.fidelity import fidelity, make_edits
from augment.paper import paper
from augment.repair import repair
from grids import read_results, run_in_parallel

REPAIRED = ["bitcoin-otc", "amlsim", "chase", "handbook"]
# Each part's function, and the values of its arguments between the data and the seed.
PARTS = {
    "repair": (repair, {"set": REPAIRED, "corruption": ["uniform", "rewiring"], "without": [""]}),
    "ablations": (repair, {"set": REPAIRED, "corruption": ["rewiring"], "without": ["M1", "class"]}),
    "edits": (make_edits, {"set": [*REPAIRED, "DBLP", "SO"]}),
    "paper": (paper, {"set": ["chase", "amlsim"], "percent": [10, 15, 20]}),
    "downstream": (downstream, {"set": REPAIRED[:3], "condition": ["clean", "corrupted", "few labels"]}),
    "fidelity": (fidelity, {"set": [*REPAIRED, "DBLP", "SO"]}),
}


def run_case(part: str, case: dict, data: Path, folder: Path) -> None:
    arguments = list(case.values())
    if part == "fidelity":
        arguments.append(
            [made for made in read_results(folder / "edits.jsonl") if made["set"] == case["set"]]
        )
    lines = "".join(json.dumps(case | found) + "\n" for found in PARTS[part][0](data, *arguments))
    with (folder / f"{part}.jsonl").open("a") as file:
        file.write(lines)


def table(results: pd.DataFrame, keys: list[str]) -> str:
    """Where one arm makes no edits, each other arm's paired gain on it too."""
    figures = results.set_index([*keys, "seed", "arm"]).select_dtypes("number")
    if "none" in set(results.arm):
        unedited = figures.xs("none", level="arm").reindex(figures.index.droplevel("arm")).to_numpy()
        figures = figures.join(figures - unedited, rsuffix=" gain")
    grouped = figures.groupby([*keys, "arm"], sort=False)
    margin = grouped.sem() * stats.t.ppf(0.975, grouped.count() - 1)
    cells = grouped.mean().map("{:.3f}".format) + margin.map(" ± {:.3f}".format)
    return cells.assign(seeds=grouped.size()).sort_index(level=keys, sort_remaining=False).to_markdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with one folder for each set")
    parser.add_argument("--results", type=Path, default=Path("build/augment"))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", nargs="*", type=int, default=range(5))
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    for stage in ([part for part in options.parts if part != "fidelity"], set(options.parts) & {"fidelity"}):
        waiting = []
        for part in stage:
            grid = PARTS[part][1] | ({} if part == "fidelity" else {"seed": options.seeds})
            done = {
                tuple(result[key] for key in grid)
                for result in read_results(options.results / f"{part}.jsonl")
            }
            cases = [
                dict(zip(grid, values, strict=True))
                for values in product(*grid.values())
                if values not in done
            ]
            waiting += [(part, case, options.data.resolve(), options.results) for case in cases]
        run_in_parallel(run_case, sorted(waiting, key=lambda task: task[1].get("seed", 0)), options.jobs)
    for part in (part for part in options.parts if part != "edits"):
        results = pd.DataFrame(read_results(options.results / f"{part}.jsonl"))
        print(f"\n== {part}\n{table(results, [key for key in PARTS[part][1] if key != 'without'])}")
