"""Simulates a case-insensitive, case-preserving directory, like macOS's default, in this process."""

import builtins
import io
import os

_PATH_ARGUMENT_COUNTS = {
    **dict.fromkeys(("stat", "lstat", "open", "mkdir", "rmdir", "unlink", "listdir", "scandir", "chmod", "access"), 1),
    **dict.fromkeys(("rename", "replace", "link"), 2),
}


def patch_case_insensitive(monkeypatch, root):
    """Make file operations below `root` match existing entries in any letter case."""
    prefix, list_directory = f"{root}/", os.listdir

    def resolve_case(path):
        if not isinstance(path, str | os.PathLike) or not str(path).startswith(prefix):
            return path
        resolved = str(root)
        for component in str(path).removeprefix(prefix).split("/"):
            try:
                entries = list_directory(resolved)
            except OSError:
                entries = []
            resolved += "/" + next((entry for entry in entries if entry.lower() == component.lower()), component)
        return resolved

    def wrap_function(function, path_count):
        def call_function(*arguments, **options):
            return function(*map(resolve_case, arguments[:path_count]), *arguments[path_count:], **options)

        return call_function

    for name, path_count in _PATH_ARGUMENT_COUNTS.items():
        monkeypatch.setattr(os, name, wrap_function(getattr(os, name), path_count))
    for module in (io, builtins):
        monkeypatch.setattr(module, "open", wrap_function(module.open, 1))
