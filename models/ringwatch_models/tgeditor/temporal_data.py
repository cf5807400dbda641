"""TGEditor on PyG's `TemporalData`, without Spark."""

from typing import TYPE_CHECKING

import numpy as np

from ringwatch_models.settings import EditorSettings
from ringwatch_models.tgeditor.editing import Edits, edit_graph
from ringwatch_models.tgeditor.party_graph import PartyGraph
from ringwatch_models.tgeditor.training import train_editor
from ringwatch_models.tgeditor.walks import followers, short_walks

if TYPE_CHECKING:
    from torch_geometric.data import TemporalData


def edit_temporal_data(data: "TemporalData", settings: EditorSettings | None = None, seed: int = 0) -> Edits:
    """`data` has `src`, `dst`, `t` in seconds, and `y`: 1 for fraud, 0 for genuine, -1 for unknown.

    The edits name its vertices, and its events by position. Sampling long walks is a Spark job, so here
    the editor learns from short ones.
    """
    source, target, time, label = (data[name].cpu().numpy() for name in ("src", "dst", "t", "y"))
    graph = PartyGraph.build(source, target, time, label, shared_ids=bool(np.isin(source, target).any()))
    halves, settings = followers(graph), settings or EditorSettings()
    editor = train_editor(graph, short_walks(graph, halves - 1, halves), settings, seed)
    return edit_graph(editor, graph, settings, seed)
