"""Records the text libraries of a new version, and checks a stored version against the installed libraries."""

from firth.core.embeddings import load_tokenizer
from firth.errors import InputError
from firth.text.drift.english import EnglishStemInference, detect_installed_release
from firth.text.drift.errors import create_drift_error, get_release
from firth.text.drift.forms import FORMS_PREFIX, WordForms, list_reduction_libraries, load_reduction_hook
from firth.text.drift.probes import PROBE_LIBRARIES, PROBES_FILE, load_probes
from firth.text.tokenizer import Tokenizer, get_reduction
from firth_store.draft import Draft
from firth_store.version import Version


def get_library_releases(tokenizer: Tokenizer, has_probes: bool) -> dict[str, str]:
    """Return the installed release of each library that the version's tokens depend on.

    The releases are used in error messages and to select English stems. Drift itself is detected from behaviour.
    """
    libraries = [*list_reduction_libraries(tokenizer), *(PROBE_LIBRARIES if has_probes else ())]
    return {library: get_release(library) for library in libraries}


def copy_tokenizer_files(parent: Version, draft: Draft) -> None:
    """Copy the tokenizer probes and word forms of `parent` into `draft`."""
    for name in parent.manifest.files:
        if name == PROBES_FILE or name.startswith(f"{FORMS_PREFIX}."):
            (draft.directory / name).write_bytes(parent.load_file(name).data)


def check_drift(version: Version) -> str | None:
    """Check that the installed text libraries reproduce the version's tokens.

    Returns:
        A warning if the version stores no word forms to check against, and otherwise None.

    Raises:
        UnsupportedVersionError: A library's output differs from the recorded output.
    """
    tokenizer = load_tokenizer(version)
    libraries = " and ".join(list_reduction_libraries(tokenizer))
    try:
        get_reduction(tokenizer)
    except InputError as error:
        problem = f"the installed {libraries} lacks its language"
        raise create_drift_error(version, problem, list_reduction_libraries(tokenizer)) from error
    if probes := load_probes(version, tokenizer):
        probes.check_all()
    hook = load_reduction_hook(version, version.load_vocabulary(), tokenizer)
    if isinstance(hook, WordForms):
        hook.check_all()
        return None
    if not libraries:
        return None
    warning = f"{version.ref} stores no word forms, so a change in {libraries} can change its results."
    if isinstance(hook, EnglishStemInference) and hook.training_release not in (None, detect_installed_release()):
        warning += f" Its vocabulary is that of PyStemmer {hook.training_release}, so queries use that release's stems."
    elif isinstance(hook, EnglishStemInference) and hook.may_have_drifted:
        warning += (
            " It has the entry 'intern' but not 'internat': if it was trained with PyStemmer 3.0, it has lost words "
            "such as 'international', which `pip install PyStemmer==3.0.0` restores."
        )
    return f"{warning} Train it again to store them."
