"""Downloads a static model from the Hugging Face Hub into its local cache."""

import os
import re
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from firth.errors import InputError
from firth.utils.progress import create_progress_bar, log_progress
from firth_store.formats import static_model
from firth_store.formats.common import FormatError

_SCHEME = re.compile(r"hf:/", re.IGNORECASE)  # `pathlib` reduces the two slashes to one.
_HUB_NAME = re.compile(r"hf:/+(?P<repository>[\w.-]+/[\w.-]+)/?(?:@(?P<revision>[\w./-]+))?", re.IGNORECASE)
_WEB_URL = re.compile(r"https?:/+(?:huggingface\.co|hf\.co)/([\w.-]+/[\w.-]+)")


class HubSnapshot(NamedTuple):
    """One commit of a Hub repository."""

    repository: str
    revision: str  # the commit hash
    directory: Path


def is_hub_name(source: str) -> bool:
    """Return whether `source` has the scheme hf://. Raise `InputError` if it is the URL of a model's web page."""
    if match := _WEB_URL.match(source):
        raise InputError(f"{source} is a web page. To download and import that model, name it hf://{match[1]}.")
    return bool(_SCHEME.match(source))


def download_static_model(source: str) -> HubSnapshot:
    """Download the files of the model hf://OWNER/NAME[@REVISION], unless they are cached.

    Raises:
        InputError: `source` is malformed, the download fails, or the repository holds a transformer.
    """
    if not (match := _HUB_NAME.fullmatch(source)):
        raise InputError(f"Found {source[:200]!r}, expected hf://OWNER/NAME or hf://OWNER/NAME@REVISION.")
    repository = match["repository"]
    log_progress(f"Downloading {repository} from the Hugging Face Hub")
    # The configuration comes first, so that a transformer is refused before its weights are downloaded.
    patterns = [*static_model.CONFIG_FILES, f"{static_model.STATIC_MODULE_DIRECTORY}/*.json"]
    directory = _download_files(repository, match["revision"], patterns, show_progress=False)
    try:
        module_directory = Path(static_model.find_module_directory(directory))
    except FormatError as error:
        raise InputError(f"{source}: {error}") from error
    names = [(module_directory / name).as_posix() for name in (static_model.TENSOR_FILE, static_model.TOKENIZER_FILE)]
    with create_progress_bar("Downloading", 0, "B") as bar:  # The Hub's client draws its own bars.
        show_progress = not bar.disable
    _download_files(repository, revision := directory.name, names, show_progress=show_progress)
    return HubSnapshot(repository, revision, directory)


def _download_files(repository: str, revision: str | None, patterns: list[str], *, show_progress: bool) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # It is read on import.
    import httpx2
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        with nullcontext() if show_progress else disable_progress_bars():
            return Path(snapshot_download(repository, revision=revision, allow_patterns=patterns))
    except errors.RevisionNotFoundError as error:
        raise InputError(f"{repository} has no revision {revision!r}. Name a branch, a tag or a commit.") from error
    except errors.RepositoryNotFoundError as error:
        raise InputError(
            f"The Hub has no model {repository} that you can access. Check the name. For a private or gated model, "
            "set HF_TOKEN."
        ) from error
    except (OSError, ValueError, httpx2.HTTPError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"Cannot download {repository}: {cause}. Check the name, the revision and your connection, or download "
            "the model by other means and import its directory."
        ) from error
