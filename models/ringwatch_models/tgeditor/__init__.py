"""TGEditor (Zhang, Zhu and Zhou, ICAIF 2023): learn a temporal graph's walks, then edit the graph."""

from ringwatch_models.tgeditor.editing import Edits, edit_graph
from ringwatch_models.tgeditor.party_graph import PartyGraph
from ringwatch_models.tgeditor.temporal_data import edit_temporal_data
from ringwatch_models.tgeditor.training import TGEditor, train_editor
from ringwatch_models.tgeditor.walks import Walks

__all__ = ["Edits", "PartyGraph", "TGEditor", "Walks", "edit_graph", "edit_temporal_data", "train_editor"]
