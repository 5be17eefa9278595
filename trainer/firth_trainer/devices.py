"""Selecting a device, and the word2vec or GloVe trainer for it. torch is imported only when it is needed."""

import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from firth.errors import TrainingError
from firth_store.manifest import SubwordConfig
from firth_trainer.config.options import TrainingOptions
from firth_trainer.config.word_vector_options import GloveOptions, SkipGramOptions, Word2vecOptions
from firth_trainer.core.base_trainer import ShardableTrainer, Trainer
from firth_trainer.core.subsampling import subsample_corpus
from firth_trainer.core.tables import check_table_memory
from firth_trainer.corpus.corpus import Corpus
from firth_trainer.cpu.glove import CpuGloveTrainer
from firth_trainer.cpu.word2vec import CpuWord2vecTrainer
from firth_trainer.device_checks import has_cuda_memory

TrainerOptions = Word2vecOptions | GloveOptions

# tokens × epochs × dim per thread. Below this, the CPU finishes before CUDA has initialised.
_MIN_GPU_WORK = 3e9
_GPU_WORKING_BYTES = 3e9  # in addition to the tables, to sample a span's examples or count its pairs
_MAX_TRITON_GLOVE_DIM = 2048  # That kernel holds whole rows in registers.


def select_device(corpus: Corpus, options: TrainingOptions) -> str:
    """Return `options.device`, with "auto" resolved to "cuda" for large jobs that a Triton kernel can run."""
    if options.device != "auto":
        return options.device
    # One thread is a request for reproducible results, which a GPU does not give.
    if not isinstance(options, SkipGramOptions | GloveOptions) or options.threads == 1:
        return "cpu"
    is_large = len(corpus.ids) * options.epochs * options.dim > _MIN_GPU_WORK * options.threads
    required_bytes = 2 * len(corpus.words) * 4 * options.dim + _GPU_WORKING_BYTES
    has_gpu = is_large and _has_triton_kernel(options) and has_cuda_memory(required_bytes)
    return "cuda" if has_gpu and _is_triton_usable() else "cpu"


@contextmanager
def create_trainer(
    corpus: Corpus, options: TrainerOptions, scratch: Path, ngrams: SubwordConfig | None = None
) -> Iterator[Trainer]:
    """Yield the trainer for `options.device`, which must not be "auto". With several ranks, it is distributed.

    Raises:
        InputError: The tables do not fit in main memory.
        TrainingError: The GPU ran out of memory, here or within the context.
    """
    if isinstance(options, GloveOptions):
        check_table_memory(2 * len(corpus.words), options.dim)
        corpus = subsample_corpus(corpus, options, scratch)
    try:
        trainer: ShardableTrainer
        if options.requests_pytorch or (isinstance(options, Word2vecOptions) and options.loss == "softmax"):
            trainer = _create_torch_trainer(corpus, options, ngrams)
        elif isinstance(options, GloveOptions):
            trainer = CpuGloveTrainer(corpus, options, scratch)
        else:
            trainer = CpuWord2vecTrainer(corpus, options, ngrams)
        if corpus.process_group.size == 1:
            yield trainer
        else:
            from firth_trainer.distributed.distributed_trainer import DistributedTrainer

            yield DistributedTrainer(trainer, options, corpus.process_group)  # type: ignore[arg-type]  # a torch group
    except RuntimeError as error:
        if "out of memory" not in str(error):  # Only PyTorch's own allocator has a dedicated exception type.
            raise
        sizes = "`dim` or `window`" if isinstance(options, GloveOptions) else "`dim`"
        raise TrainingError(
            f"The GPU ran out of memory with {len(corpus.words):,} words of dimension {options.dim}. Nothing was "
            f'published. Free GPU memory, raise `min_count`, lower {sizes}, or use `device="cpu"`.'
        ) from error


def _create_torch_trainer(corpus: Corpus, options: TrainerOptions, ngrams: SubwordConfig | None) -> ShardableTrainer:
    import torch

    from firth_trainer.pytorch.glove import TorchGloveTrainer
    from firth_trainer.pytorch.sgns import TorchSgnsTrainer
    from firth_trainer.pytorch.word2vec import TorchWord2vecTrainer

    torch.set_num_threads(options.threads)
    device = torch.device(options.device)
    if options.device == "cuda" and _has_triton_kernel(options) and _is_triton_usable():
        from firth_trainer.cuda.glove import CudaGloveTrainer
        from firth_trainer.cuda.jit import ensure_writable_cache
        from firth_trainer.cuda.word2vec import CudaWord2vecTrainer

        ensure_writable_cache()
        if isinstance(options, GloveOptions):
            return CudaGloveTrainer(corpus, options, device)
        return CudaWord2vecTrainer(corpus, options, ngrams, device)
    if isinstance(options, GloveOptions):
        return TorchGloveTrainer(corpus, options, device)
    is_plain_sgns = options.algo != "cbow" and options.loss == "ns" and ngrams is None
    return (TorchSgnsTrainer if is_plain_sgns else TorchWord2vecTrainer)(corpus, options, ngrams, device)


def _has_triton_kernel(options: TrainerOptions) -> bool:
    is_supported = options.dim <= _MAX_TRITON_GLOVE_DIM if isinstance(options, GloveOptions) else options.loss == "ns"
    return is_supported and options.kernel == "auto"


def _is_triton_usable() -> bool:
    """Triton builds its launcher with a C compiler and Python's headers, and supports Ampere and later."""
    import torch

    has_compiler = shutil.which("gcc") or shutil.which("clang")
    can_build = has_compiler and Path(sysconfig.get_path("include"), "Python.h").exists()
    return bool(can_build and find_spec("triton")) and torch.cuda.get_device_capability() >= (8, 0)
