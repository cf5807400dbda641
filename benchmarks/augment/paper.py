"""The paper's protocol, without its leaks: the editor sees training labels only, and no
pair is on both sides.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, recall_score
from sklearn.model_selection import GroupShuffleSplit
from sklearn.neural_network import MLPClassifier
from sklearn.utils.class_weight import compute_sample_weight

from augment.graphs import WHOLE_BUDGET, account_labels, label_by_parties, read_edges, train
from augment.htne import embed


def paper(data: Path, name: str, percent: int, seed: int) -> Iterator[dict]:
    """An MLP on both ends of Chase's edges, or logistic regression on AMLSim's vertices."""
    edges = read_edges(data, name)
    if name == "chase":
        labels, ends = edges.label, [edges.source, edges.target]
        groups = edges.groupby([np.minimum(*ends), np.maximum(*ends)]).ngroup()
        model = MLPClassifier((64,), max_iter=100, random_state=seed)
    else:
        labels = account_labels(data)[np.unique(edges[["source", "target"]])]
        ends, groups, model = [labels.index], labels.index, LogisticRegression(max_iter=1000)
    taught, tested = next(
        GroupShuffleSplit(train_size=percent / 100, random_state=seed).split(labels, groups=groups)
    )
    known, truth = labels.iloc[taught], labels.iloc[tested]
    visible = (
        edges.assign(label=known.reindex(edges.index, fill_value=-1))
        if name == "chase"
        else label_by_parties(edges, known)
    )
    added, pruned = train(visible, seed).edits(WHOLE_BUDGET, seed)
    for arm, graph in (("none", edges), ("TGEditor", pd.concat([edges.drop(pruned), added]))):
        table = embed(graph, seed)
        inputs = np.hstack([table.loc[end] for end in ends])
        model.fit(inputs[taught], known, sample_weight=compute_sample_weight("balanced", known))
        scores = model.predict_proba(inputs[tested])[:, 1]
        yield {
            "arm": arm,
            "AP": average_precision_score(truth, scores),
            "recall": recall_score(truth, scores > 0.5),
            "macro F1": f1_score(truth, scores > 0.5, average="macro"),
        }
