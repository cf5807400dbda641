"""HTNE (Zuo et al., KDD 2018): embeddings under which a Hawkes process explains who meets whom next."""

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import logsigmoid

from ringwatch_models.runtime import best_device, seeded

WIDTH, HISTORY, NEGATIVES, BATCH, STEPS = 64, 2, 5, 4096, 400


def embed(edges: pd.DataFrame, seed: int) -> pd.DataFrame:
    """By party. A candidate's intensity is its nearness to the party, plus that to its latest partners."""
    halves = pd.concat([edges, edges.rename(columns={"source": "target", "target": "source"})])
    halves = halves.sort_values(["source", "time"], kind="stable")
    parties, ends = np.unique([halves.source, halves.target], return_inverse=True)
    times = (halves.time - halves.time.min()) / np.ptp(halves.time)
    device = best_device()
    (owner, partner), time = (
        torch.tensor(ends, device=device),
        torch.tensor(times.to_numpy("f"), device=device),
    )
    noise = torch.bincount(partner) ** 0.75
    with seeded(seed):
        table = (torch.randn(len(parties), WIDTH, device=device) / WIDTH).requires_grad_()
        fading = torch.ones(len(parties), device=device, requires_grad=True)
        optimiser = torch.optim.Adam([table, fading], 0.01)
        for _ in range(STEPS):
            at = torch.randint(len(owner), (BATCH, 1), device=device)
            earlier = at - torch.arange(1, HISTORY + 1, device=device)
            others = torch.cat(
                [partner[at], torch.multinomial(noise, BATCH * NEGATIVES, True).view(BATCH, -1)], 1
            )
            own, past, candidates = table[owner[at]], table[partner[earlier]], table[others]
            excitement = (-(own - past).square().sum(2)).softmax(1) * (owner[earlier] == owner[at])
            excitement = excitement * (-fading[owner[at]].abs() * (time[at] - time[earlier]).abs()).exp()
            distances = (past.unsqueeze(2) - candidates.unsqueeze(1)).square().sum(3)
            intensity = -(own - candidates).square().sum(2) - (excitement.unsqueeze(2) * distances).sum(1)
            optimiser.zero_grad()
            (-(logsigmoid(intensity[:, 0]) + logsigmoid(-intensity[:, 1:]).sum(1)).mean()).backward()
            optimiser.step()
    return pd.DataFrame(table.detach().cpu().numpy(), parties)
