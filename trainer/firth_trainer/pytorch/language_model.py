"""Components shared by the neural language models: the trainer, a sparse embedding table and a sampled softmax."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear
from torch.optim.adam import adam

from firth_trainer.config.language_model_options import NeuralOptions
from firth_trainer.core.base_trainer import Job, JobResult, Trainer
from firth_trainer.core.tables import Tables
from firth_trainer.memmap import MappedInt32File

Indices = NDArray[np.integer]

_WARMUP_FRACTION = 0.03  # of all training steps
_MAX_GRADIENT_NORM = 1.0  # for the gradient of the mean loss
_SAMPLING_EXPONENT = 0.75
_MASKED_LOGIT = -1e4


class WordTable(nn.Module):
    """An embedding table trained by sparse AdaGrad, with one accumulator per row. A step updates only the rows read."""

    weight: Tensor
    squares: Tensor

    def __init__(self, initial_weights: Tensor, rate_multiplier: float) -> None:
        """`rate_multiplier` is the table's learning rate as a multiple of Adam's."""
        super().__init__()
        self.register_buffer("weight", initial_weights)
        self.register_buffer("squares", torch.full((len(initial_weights), 1), 0.1))
        self._rate_multiplier = rate_multiplier
        self._pending_rows: tuple[Tensor, Tensor] | None = None

    def forward(self, words: Indices) -> Tensor:
        """Return the rows of `words`, (*words.shape, width). During training, call this exactly once per step."""
        unique = np.unique(words.ravel().astype(np.int64), return_inverse=True)
        row_ids, inverse = (torch.from_numpy(array).to(self.weight.device) for array in unique)
        rows = self.weight.index_select(0, row_ids)
        if torch.is_grad_enabled():
            self._pending_rows = row_ids, rows.requires_grad_()
        return rows.index_select(0, inverse).view(*words.shape, -1)

    def step(self, rate: float, terms: int) -> None:
        """Update the rows that `forward` read. `terms` is the number of terms that the loss was averaged over."""
        assert self._pending_rows is not None
        (row_ids, rows), self._pending_rows = self._pending_rows, None
        assert rows.grad is not None
        gradient = rows.grad.mul_(terms)  # Use the summed loss, so that the update is independent of the batch size.
        squares = self.squares[row_ids] + gradient.square().mean(1, keepdim=True)
        self.squares[row_ids] = squares
        step_size = rate * self._rate_multiplier
        self.weight.index_copy_(0, row_ids, rows.addcmul(gradient, squares.rsqrt(), value=-step_size))


class SampledSoftmax(nn.Module):
    """Trains softmax(weights @ hidden + biases) by scoring only a sample of the vocabulary (Jean et al. 2015).

    The log of each word's inclusion probability is subtracted from its logit, so the result approximates the full
    softmax. Priority sampling (Duffield et al. 2007) gives no duplicates and always includes the most frequent words.
    """

    def __init__(self, counts: Indices, width: int, sample_count: int = 512, rate_multiplier: float = 30) -> None:
        super().__init__()
        counts = np.maximum(counts, 1)
        weights = torch.zeros(len(counts), width + 1)
        weights[:, -1] = torch.from_numpy(np.log(counts / counts.sum()))  # Initialise to the unigram distribution.
        self.table, self._sample_count = WordTable(weights, rate_multiplier), sample_count
        self._priorities = (counts**_SAMPLING_EXPONENT).astype(np.float32)

    def forward(self, hidden: Tensor, targets: Indices, generator: np.random.Generator) -> Tensor:
        """Return the summed loss of `hidden` (terms, width) and `targets` (terms,). It underestimates the full loss."""
        sample, threshold = self._sample_words(generator)
        words = np.concatenate([sample[:1], sample, targets])  # Column 0 is for a target that is not in the sample.
        columns = np.zeros(len(self._priorities), np.int64)
        columns[sample] = np.arange(1, len(sample) + 1)
        probabilities = np.minimum(1, threshold * self._priorities[words])
        labels = torch.from_numpy(columns[targets]).to(hidden.device)

        weights, biases = self.table(words).split(hidden.shape[1], dim=1)
        biases = biases[:, 0] - torch.from_numpy(np.log(probabilities)).to(hidden.device)
        sizes = [len(sample) + 1, len(targets)]
        (shared, target), (shared_biases, target_biases) = weights.split(sizes), biases.split(sizes)
        logits = linear(hidden, shared, shared_biases)
        logits[:, 0] = ((hidden * target).sum(1) + target_biases).masked_fill(labels > 0, _MASKED_LOGIT)
        return cross_entropy(logits, labels, reduction="sum")

    def export_arrays(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return the weights, (words, width), and the biases for inference."""
        table = self.table.weight.cpu().numpy()
        return table[:, :-1].copy(), table[:, -1].copy()

    def _sample_words(self, generator: np.random.Generator) -> tuple[Indices, float]:
        if len(self._priorities) <= self._sample_count:
            return np.arange(len(self._priorities)), 1
        keys = generator.random(len(self._priorities), np.float32) / self._priorities
        lowest = np.argpartition(keys, self._sample_count)
        return lowest[: self._sample_count], float(keys[lowest[self._sample_count]])


class LanguageModelNetwork(nn.Module):
    """A trainable language model. Adam updates its parameters, and each `WordTable` in it updates its own rows."""

    def compute_loss(self, examples: Indices, generator: np.random.Generator) -> tuple[Tensor, int]:
        """Return the summed loss of the examples with these indices, and the number of predicted words."""
        raise NotImplementedError


NetworkT = TypeVar("NetworkT", bound=LanguageModelNetwork)


class LanguageModelTrainer(Trainer, Generic[NetworkT]):
    """Trains a network on shuffled examples, with a linear learning rate warm-up to `lr` and a linear decay to 0.

    Args:
        create_network: Builds the network. It is called after the random seed is set.
        options: The training options. Each step has `batch_size` tokens.
        mapped_file: The memory-mapped corpus that the examples are read from.
        example_count: The number of training examples.
        tokens_per_example: The number of tokens in each example.
        class_count: The number of output classes.
        max_epoch_tokens: If set, each epoch ends after this many tokens.
    """

    unit = "tokens"

    def __init__(
        self,
        create_network: Callable[[], NetworkT],
        options: NeuralOptions,
        mapped_file: MappedInt32File,
        *,
        example_count: int,
        tokens_per_example: int = 1,
        class_count: int,
        max_epoch_tokens: int | None = None,
    ) -> None:
        self._example_count = example_count
        if max_epoch_tokens:
            example_count = min(example_count, -(-max_epoch_tokens // tokens_per_example))
        torch.set_num_threads(options.threads)
        torch.manual_seed(options.seed)
        self.network = create_network().to(options.device)
        self.mapped_file, self.epoch_size = mapped_file, example_count * tokens_per_example
        self.untrained_loss = math.log(class_count)
        self._options, self._epoch_examples = options, example_count
        self._batch_examples = max(1, options.batch_size // tokens_per_example)
        self._epoch_steps = -(-example_count // self._batch_examples)
        self._parameters: list[Tensor] = list(self.network.parameters())
        self._means, self._squares = ([torch.zeros_like(tensor) for tensor in self._parameters] for _ in range(2))
        self._word_tables = [module for module in self.network.modules() if isinstance(module, WordTable)]
        self._device_state = dict(self.network.state_dict())
        for name, moments in (("means", self._means), ("squares", self._squares)):
            self._device_state |= {f"adam.{name}.{index}": tensor for index, tensor in enumerate(moments)}
        self._tables: Tables = {}

    def create_jobs(self, epoch: int) -> Iterable[Job]:
        order = np.arange(self._example_count, dtype=np.min_scalar_type(self._example_count))
        np.random.default_rng([self._options.seed, epoch]).shuffle(order)
        for step in range(self._epoch_steps):
            examples = order[: self._epoch_examples][step * self._batch_examples : (step + 1) * self._batch_examples]
            yield partial(self._train_batch, epoch * self._epoch_steps + step, examples.astype(np.int64))

    def get_tables(self) -> Tables:
        # On the CPU, these arrays are views of the tensors.
        self._tables = {name: tensor.cpu().numpy() for name, tensor in self._device_state.items()}
        return self._tables

    @property
    def checkpoint_bytes(self) -> int:
        return sum(tensor.nbytes for tensor in self._device_state.values())

    def commit_tables(self) -> None:
        for name, table in self._tables.items():
            self._device_state[name].copy_(torch.from_numpy(table))

    def _train_batch(self, step: int, examples: Indices) -> JobResult:
        generator = np.random.default_rng([self._options.seed, step, 1])
        if self._options.dropout:
            torch.manual_seed(int(generator.integers(2**63)))
        loss, terms = self.network.compute_loss(examples, generator)
        (loss / terms).backward()
        nn.utils.clip_grad_norm_(self._parameters, _MAX_GRADIENT_NORM, foreach=True)
        progress = (step + 0.5) / (self._epoch_steps * self._options.epochs)
        rate = self._options.lr * min(progress / _WARMUP_FRACTION, (1 - progress) / (1 - _WARMUP_FRACTION))
        with torch.no_grad():
            self._apply_adam(step, rate)
            for table in self._word_tables:
                table.step(rate, terms)
        self.network.zero_grad()
        return JobResult(len(examples) / self._epoch_examples, loss.item(), terms)

    def _apply_adam(self, step: int, rate: float) -> None:
        """Use the functional form of Adam, so that its state is in tensors that the checkpoint includes."""
        adam(
            self._parameters,
            [tensor.grad for tensor in self._parameters if tensor.grad is not None],
            self._means,
            self._squares,
            [],
            list(torch.full((len(self._parameters),), float(step), device=self._options.device)),
            fused=True,
            decoupled_weight_decay=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.99,
            lr=rate,
            weight_decay=self._options.decay,
            eps=1e-8,
            maximize=False,
        )
