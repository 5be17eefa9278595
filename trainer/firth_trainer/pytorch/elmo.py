"""ELMo's bidirectional language model (Peters et al. 2018). `firth.algorithms.elmo_onnx` serves it."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from firth.algorithms.elmo_characters import SPECIAL_ID_COUNT
from firth.algorithms.elmo_onnx import CHARACTER_DIM, KERNEL_WIDTH, Floats, get_weight_shapes
from firth_trainer.config.language_model_options import ElmoOptions
from firth_trainer.pytorch.language_model import Indices

_WORD_BATCH_MULTIPLE = 32  # The CPU convolution is recompiled for each batch size, so the size is rounded up.


class _ProjectedLstm(nn.Module):
    """An LSTM followed by a projection. PyTorch's fast CPU kernel does not support one inside the recurrence."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, hidden)
        self.projection = nn.Identity() if hidden == width else nn.Linear(hidden, width)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.projection(self.lstm(inputs)[0])
        return outputs


class BiLstm(nn.Module):
    """A character CNN followed by two LSTM layers in each direction.

    Args:
        character_ids: One row of character ids per word id. The last row is the line break, whose id is -1.
        alphabet_size: The size of the character vocabulary, excluding special ids.
        options: The layer sizes and the dropout probability.
    """

    def __init__(self, character_ids: NDArray[np.int32], alphabet_size: int, options: ElmoOptions) -> None:
        super().__init__()
        dim, width = options.dim, options.dim // 2
        self._character_ids, self._shapes = character_ids, get_weight_shapes(alphabet_size, dim, options.hidden)
        self.characters = nn.Embedding(SPECIAL_ID_COUNT + alphabet_size, CHARACTER_DIM)
        self.convolution = nn.Conv2d(CHARACTER_DIM, dim, (1, KERNEL_WIDTH))
        # Max-pooled activations have a large component common to all words. Removing it speeds up convergence.
        self.norm = nn.BatchNorm1d(dim, affine=False)
        self.projection, self.highway = nn.Linear(dim, width), nn.Linear(width, dim)
        self.forwards, self.backwards = (
            nn.ModuleList(_ProjectedLstm(width, options.hidden) for _ in range(2)) for _ in range(2)
        )
        self.dropout = nn.Dropout(options.dropout)

    def encode_tokens(self, ids: Indices) -> Tensor:
        """Return the character layer's output, (*ids.shape, width). Each distinct word is encoded once."""
        unique_ids, inverse = np.unique(ids.ravel(), return_inverse=True)
        unique_ids = np.resize(unique_ids, len(unique_ids) + -len(unique_ids) % _WORD_BATCH_MULTIPLE)
        device = self.characters.weight.device
        embedded = self.characters(torch.from_numpy(self._character_ids[unique_ids]).to(device))
        features = self.convolution(embedded[:, None].permute(0, 3, 1, 2))  # Channels-last selects the fast kernels.
        carried = self.projection(self.norm(max_pool2d(features, (1, features.shape[3])).flatten(1).relu()))
        transformed, gate = self.highway(carried).chunk(2, dim=1)
        vectors = torch.lerp(carried, transformed.relu(), gate.sigmoid())
        return vectors.index_select(0, torch.from_numpy(inverse).to(device)).view(*ids.shape, -1)

    def run_direction(self, direction: nn.ModuleList, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Return the outputs of both LSTM layers. `tokens` is (steps, rows, width), in the direction's order."""
        first = direction[0](self.dropout(tokens))
        return first, first + direction[1](self.dropout(first))

    def forward(self, ids: Indices) -> Tensor:
        """Map word ids of shape (steps, rows) to layer outputs of shape (steps, rows, layers, dim)."""
        tokens = self.encode_tokens(ids)
        forwards = torch.stack([tokens, *self.run_direction(self.forwards, tokens)], dim=2)
        backwards = torch.stack([tokens.flip(0), *self.run_direction(self.backwards, tokens.flip(0))], dim=2)
        return torch.cat([forwards, backwards.flip(0)], dim=3)

    def export_arrays(self) -> dict[str, Floats]:
        """Return the weights for inference, with the batch normalisation folded into the projection."""
        state = dict(self.state_dict())
        scaled = state["projection.weight"] * (state["norm.running_var"] + self.norm.eps).rsqrt()
        shifted = state["projection.bias"] - scaled @ state["norm.running_mean"]
        state |= {"projection.weight": scaled, "projection.bias": shifted}
        return {name: state[name].cpu().numpy() for name in self._shapes}
