"""A model's page, from the files in its folder and the gate's decision."""

from base64 import b64encode
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve

from ringwatch.report.render import render
from ringwatch.workspace import read_json
from ringwatch_jobs.storage import Place, read_table

CURVES = {
    "score": ("shipped", "#1f4e9c"),
    "detector_logit": ("detector", "#2a9d8f"),
    "trees_logit": ("trees", "#e08a1e"),
}
CURVE_POINTS = 400


def model_page(folder: Place, decision: dict[str, Any]) -> bytes:
    card, metrics, reference = (
        read_json(folder / f"{name}.json") for name in ("model", "metrics", "reference")
    )
    held_out = metrics[metrics["reported_on"]]
    rows = read_table(folder / "predictions.parquet", ["split", "label", *CURVES]).to_pandas()
    rows = rows[(rows.split == metrics["reported_on"]) & rows.label.notna()]

    curves = _axes("recall", "precision")
    for column, (name, colour) in CURVES.items():
        precision, recall, _ = precision_recall_curve(rows.label, rows[column], drop_intermediate=True)
        every = slice(None, -1, len(recall) // CURVE_POINTS + 1)
        curves.plot(
            recall[every], precision[every], color=colour, label=name, linewidth=2 if column == "score" else 1
        )
    curves.plot(held_out["recall"], held_out["precision"], "o", color="#b3261e", label="alerts")
    curves.legend(frameon=False)

    calibration, bins = _axes("mean score", "share that was fraud"), held_out["reliability"]
    calibration.plot([0, 1], [0, 1], ":", color="grey")
    sizes = 20 * np.log1p([part["rows"] for part in bins])
    scores, rates = ([part[name] for part in bins] for name in ("score", "fraud_rate"))
    calibration.scatter(scores, rates, sizes, "#1f4e9c", clip_on=False)

    features = zip(
        card["features"][: len(reference["categories"]) + 1],
        reference["numbers"],
        reference["histograms"],
        strict=False,
    )
    return render(
        "model.html",
        card=card,
        metrics=metrics,
        held_out=held_out,
        decision=decision,
        features=list(features),
        curves=_picture(curves),
        calibration=_picture(calibration),
    )


def _axes(across: str, up: str) -> Axes:
    axes = Figure((4.8, 3.4), layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up, xlim=(0, 1), ylim=(0, 1.02))
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _picture(axes: Axes) -> str:
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(picture := BytesIO(), format="png", dpi=200)
    return "data:image/png;base64," + b64encode(picture.getvalue()).decode()
