"""The three losses of H2-FDetector. Labels are 1 for fraud, 0 for genuine and -1 outside training.

Classes are balanced by weights and not by drawing, so no size depends on the data and a GPU never waits.
"""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from ringwatch_models.h2fdetector.model import Detection, LayerTrace

MOST_EDGES = 1 << 17


def detector_loss(
    detection: Detection,
    labels: Tensor,
    connection_weight: float = 1.2,
    prototype_weight: float = 2.0,
    balanced: bool = True,
) -> Tensor:
    """Cross-entropy, by default with the classes balanced, plus every layer's two other losses."""
    loss = classification_loss(detection, labels, balanced)
    scored = labels[: len(detection.member_logits)]
    for layer in detection.layers:
        if connection_weight:
            loss = loss + connection_weight * connection_loss(layer, labels)
        if prototype_weight:
            loss = loss + prototype_weight * prototype_loss(layer.embeddings[: len(scored)], scored)
    return loss


def classification_loss(detection: Detection, labels: Tensor, balanced: bool) -> Tensor:
    """Each member of an ensemble learns on its own. Unless `balanced`, every scored node needs a label."""
    logits = detection.member_logits
    scored = labels[: len(logits)]
    losses = binary_cross_entropy_with_logits(
        logits, scored[:, None].to(logits.dtype).expand_as(logits), reduction="none"
    )
    return _balanced_mean(losses.mean(1), _shares(scored, logits)) if balanced else losses.mean()


def connection_loss(layer: LayerTrace, labels: Tensor) -> Tensor:
    """Hinge loss, half on same-class edges and half on mixed ones; zero where either kind is absent."""
    senders, rows = layer.adjacency.senders, layer.adjacency.rows
    if len(senders) > MOST_EDGES:
        drawn = torch.randint(len(senders), (MOST_EDGES,), device=senders.device)
        senders, rows = senders.index_select(0, drawn), rows.index_select(0, drawn)
    receivers = rows // layer.adjacency.relations
    sent, received = labels.index_select(0, senders), labels.index_select(0, receivers)
    assert layer.connections
    p, q = layer.connections
    score = (p.index_select(0, senders) + q.index_select(0, receivers)).tanh()
    mixed = torch.where(torch.minimum(sent, received) < 0, -1, sent != received)
    return _balanced_mean(1 + score * (2 * mixed - 1), _shares(mixed, score))


def prototype_loss(embeddings: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy over negative distances to the two class means; zero where a class is absent."""
    shares = _shares(labels, embeddings)
    distances = torch.linalg.vector_norm(embeddings.unsqueeze(1) - shares @ embeddings, dim=2)
    return _balanced_mean(cross_entropy(-distances, labels.long(), ignore_index=-1, reduction="none"), shares)


def _shares(kinds: Tensor, like: Tensor) -> Tensor:
    """[2, items]: each item's share of kind 0 and of kind 1, and all zeros unless both occur."""
    members = (kinds == torch.arange(2, device=kinds.device).unsqueeze(1)).to(like.dtype)
    counts = members.sum(1, keepdim=True)
    return members * (counts.all() / counts.clamp(min=1))


def _balanced_mean(values: Tensor, shares: Tensor) -> Tensor:
    return (shares @ values).mean()
