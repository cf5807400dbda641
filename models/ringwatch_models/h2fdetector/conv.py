import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ringwatch_models.h2fdetector.adjacency import Adjacency
from ringwatch_models.h2fdetector.attention import signed_attention


class Connections(NamedTuple):
    """Edge u -> v scores tanh(sender[u] + receiver[v]): above zero homophilic, below heterophilic."""

    sender: Tensor
    receiver: Tensor


class H2FConv(nn.Module):
    """One H2-FDetector layer: connection identification, then signed attention in each relation.

        score(u, v) = tanh(w . [P x_u, P x_v, P x_u - P x_v])
        message     = sign(score) * W_r x_u                  (the score itself with `soft_sign`)
        out_r[v]    = sum over u of softmax(LeakyReLU(a_r . [message, W_r x_v])) * message

    Heads are concatenated, or summed without `concat`; a linear layer mixes the relations. With
    `shared_transform` one W serves every relation, which leaves a_r and the mix to tell them apart.
    Unless `signed`, every sign is +1.

    Shapes: x [nodes, in_channels]; edges one `edge_index` per relation, or an `Adjacency`;
    result [receivers, out_channels], which is heads * head_width with `concat` and head_width without.
    """

    def __init__(
        self,
        in_channels: int,
        head_width: int,
        relations: int,
        heads: int = 4,
        concat: bool = True,
        soft_sign: bool = False,
        shared_transform: bool = False,
        signed: bool = True,
    ) -> None:
        super().__init__()
        self.shape = (1 if shared_transform else relations, heads, head_width)
        self.concat, self.soft_sign, self.signed = concat, soft_sign and signed, signed
        self.out_channels = heads * head_width if concat else head_width
        self.project = nn.Linear(in_channels, heads * head_width)
        self.identify = nn.Linear(3 * heads * head_width, 1)
        self.transform = nn.Linear(in_channels, math.prod(self.shape))
        self.attend = nn.Parameter(torch.randn(2, relations, heads, head_width) / head_width**0.5)
        self.mix = nn.Linear(relations * self.out_channels, self.out_channels)

    def forward(self, x: Tensor, edges: Adjacency | Sequence[Tensor]) -> tuple[Tensor, Connections]:
        adjacency = edges if isinstance(edges, Adjacency) else Adjacency.from_edges(edges, len(x))
        receivers = x[: adjacency.n_receivers]
        p, s = self._scalars(x, side=0)
        q, t = self._scalars(receivers, side=1)
        connections = Connections(p, q + self.identify.bias)
        if not self.signed:
            connections = Connections(torch.ones_like(p), torch.zeros_like(q))
        messages = self.transform(x).unflatten(1, self.shape)
        out = signed_attention(adjacency, messages, s, t, *connections, self.soft_sign)
        return self.mix((out if self.concat else out.sum(2)).flatten(1)), connections

    def _scalars(self, x: Tensor, side: int) -> tuple[Tensor, Tensor]:
        """One end's share of the connection score and of the attention logits.

        Both are linear in x, so the weights are multiplied out first and x is read once.
        """
        on_sender, on_receiver, on_difference = self.identify.weight.view(3, -1)
        scorer = on_receiver - on_difference if side else on_sender + on_difference
        attend = self.attend[side]
        weight = (attend.unsqueeze(-1) * self.transform.weight.unflatten(0, self.shape)).sum(2).flatten(0, 1)
        bias = (attend * self.transform.bias.view(self.shape)).sum(2).flatten()
        scalars = nn.functional.linear(
            x,
            torch.cat([scorer[None] @ self.project.weight, weight]),
            torch.cat([scorer[None] @ self.project.bias, bias]),
        )
        return scalars[:, 0], scalars[:, 1:].unflatten(1, attend.shape[:2])
