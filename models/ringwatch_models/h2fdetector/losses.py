"""The three losses of H2-FDetector. Labels are 1 for fraud, 0 for genuine and -1 outside training."""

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
    sample: Tensor | None = None,
) -> Tensor:
    """Cross-entropy on `sample`, by default a class-balanced one, plus every layer's two other losses."""
    loss = classification_loss(detection, labels, sample)
    scored = labels[: len(detection.member_logits)]
    for layer in detection.layers:
        if connection_weight:
            loss = loss + connection_weight * connection_loss(layer, labels)
        if prototype_weight:
            loss = loss + prototype_weight * prototype_loss(layer.embeddings[: len(scored)], scored)
    return loss


def classification_loss(detection: Detection, labels: Tensor, sample: Tensor | None = None) -> Tensor:
    """Each member of an ensemble learns on its own."""
    scored = labels[: len(detection.member_logits)]
    if sample is None:
        sample = balanced_sample(scored == 1, scored == 0)
    logits = detection.member_logits.index_select(0, sample)
    return binary_cross_entropy_with_logits(logits, scored[sample, None].to(logits.dtype).expand_as(logits))


def balanced_sample(first: Tensor, second: Tensor) -> Tensor:
    """Indices from two masks: the whole of the smaller one, and as many drawn from the larger."""
    few, many = sorted((mask.nonzero().squeeze(1) for mask in (first, second)), key=len)
    if not len(few):
        return few
    return torch.cat([few, many[torch.randint(len(many), few.shape, device=many.device)]])


def connection_loss(layer: LayerTrace, labels: Tensor) -> Tensor:
    """Hinge loss on as many same-class edges as mixed ones; zero where either kind is absent."""
    senders, rows = layer.adjacency.senders, layer.adjacency.rows
    if len(senders) > MOST_EDGES:
        drawn = torch.randint(len(senders), (MOST_EDGES,), device=senders.device)
        senders, rows = senders[drawn], rows[drawn]
    receivers = rows // layer.adjacency.relations
    sent, received = labels[senders], labels[receivers]
    labelled, same = (sent >= 0) & (received >= 0), sent == received
    edges = balanced_sample(labelled & same, labelled & ~same)
    assert layer.connections
    p, q = layer.connections
    score = (p.index_select(0, senders[edges]) + q.index_select(0, receivers[edges])).tanh()
    return (1 - torch.where(same[edges], score, -score)).relu().sum() / max(len(edges), 1)


def prototype_loss(embeddings: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy over negative distances to the two class means; zero where a class is absent."""
    sample = balanced_sample(labels == 1, labels == 0)
    if not len(sample):
        return embeddings.new_zeros(())
    members = torch.stack([labels == 0, labels == 1]).to(embeddings.dtype)
    prototypes = members @ embeddings / members.sum(1, keepdim=True)
    distances = torch.linalg.vector_norm(embeddings.index_select(0, sample).unsqueeze(1) - prototypes, dim=2)
    return cross_entropy(-distances, labels[sample].long())
