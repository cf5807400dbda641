from collections.abc import Sequence

import torch
from torch import Tensor, nn

WIDTH = 8


class Categories(nn.ModuleList):
    """An embedding table for each categorical column. Codes [nodes, columns] become [nodes, width]."""

    def __init__(self, vocabularies: Sequence[int]) -> None:
        super().__init__(nn.Embedding(size, WIDTH) for size in vocabularies)
        self.width = WIDTH * len(vocabularies)
        for parameter in self.parameters():
            nn.init.normal_(parameter, std=0.1)

    def forward(self, codes: Tensor | None, like: Tensor) -> Tensor:
        columns = [] if codes is None else codes.unbind(1)
        return torch.cat(
            [like[:, :0], *(table(column) for table, column in zip(self, columns, strict=True))], 1
        )
