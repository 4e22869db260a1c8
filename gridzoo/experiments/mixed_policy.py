"""A random policy over a game's menu of actions, and the network that it is made of."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn

from gridzoo.core.batch import Floats, Ints
from gridzoo.tasks.game import Menu

_NARROWEST_BIN = 1e-4  # a feature that seldom moves has quantiles that coincide


def dense_network(sizes: list[int]) -> nn.Sequential:
    """Its first outputs are all but 0."""
    layers: list[nn.Module] = []
    for n_in, n_out in pairwise(sizes):
        last = nn.Linear(n_in, n_out)
        layers += [last, nn.SiLU()]
    last.weight.data *= 0.01
    last.bias.data.zero_()
    return nn.Sequential(*layers[:-1])


class MixedPolicy(nn.Module):
    """Gives each choice of the menu a probability, and plays any action of the chosen one alike."""

    edges: torch.Tensor
    low: torch.Tensor
    high: torch.Tensor

    def __init__(self, menu: Menu, usual_observations: Floats, n_bins: int, hidden: list[int]) -> None:
        super().__init__()
        edges = np.quantile(usual_observations, np.linspace(0, 1, n_bins + 1), axis=0).T
        self.register_buffer("edges", torch.tensor(edges, dtype=torch.float32))
        self.register_buffer("low", torch.tensor(menu.low))
        self.register_buffer("high", torch.tensor(menu.high))
        self.sizes = [len(edges) * n_bins, *hidden, len(menu.low)]
        self.logits = dense_network(self.sizes)

    def encoded(self, observation: Floats) -> torch.Tensor:
        """How far each feature fills each of its bins. So a jump in the best action is quickly learned."""
        width = self.edges.diff()
        filled = (torch.tensor(observation)[..., None] - self.edges[:, :-1]) / width.clamp(min=_NARROWEST_BIN)
        return ((filled.clamp(0, 1) - 0.5) * (width > _NARROWEST_BIN)).flatten(1)

    def actions(self, choices: np.ndarray | slice, along: Floats) -> Floats:
        """The action at the share `along` of each choice's line."""
        low, high = self.low.numpy()[choices], self.high.numpy()[choices]
        return low + along * (high - low)

    @torch.no_grad()
    def shares(self, encoded: torch.Tensor) -> torch.Tensor:
        return self.logits(encoded).softmax(dim=1)

    def sample(self, shares: torch.Tensor, rows: Ints, luck: Floats) -> Floats:
        """An action for each of `rows` of the shares, by its two uniform numbers."""
        exact = shares.double().numpy()
        # Row i's shares add up from i to i + 1, so that one search serves all rows.
        ends = (exact / exact.sum(axis=1, keepdims=True)).cumsum()
        choices = np.searchsorted(ends, rows + luck[:, 0]) - rows * exact.shape[1]
        return self.actions(choices.clip(0, exact.shape[1] - 1), luck[:, 1:2])

    def predict(self, observation: Floats, luck: Floats | None = None) -> Floats:
        """`luck` is (batch, 2 or more) uniform numbers in [0, 1). Without it, they are drawn afresh."""
        luck = np.random.default_rng().random((len(observation), 2)) if luck is None else luck
        # Whoever samples a policy asks about one observation many times in a row.
        is_new = np.append(True, (observation[1:] != observation[:-1]).any(axis=1))
        return self.sample(self.shares(self.encoded(observation[is_new])), is_new.cumsum() - 1, luck)
