"""Bulk operations on a store take time linear in its number of versions."""

import os
import shutil
from collections import Counter

import pytest

import firth
from firth_store.store import Store
from firth_store.version import Version
from tests.support.stores import publish_version


@pytest.fixture
def operation_counts(monkeypatch):
    """Counts the directory entries listed and the versions opened."""
    counts, list_directory, scan_directory, open_version = Counter(), os.listdir, os.scandir, Version.__init__

    def count_entries(function):
        def call_function(path="."):
            counts["operations"] += 1 + len(list_directory(path))
            return function(path)

        return call_function

    def count_open(*arguments):
        counts["operations"] += 1
        open_version(*arguments)

    monkeypatch.setattr(os, "listdir", count_entries(list_directory))
    monkeypatch.setattr(os, "scandir", count_entries(scan_directory))
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(Version, "__init__", count_open)
    return counts


def create_store(root, version_count):
    first = publish_version(store=root).version
    Store(root).set_note(first, "audit", b"{}")
    for number in range(2, version_count + 1):
        shutil.copytree(first.directory, first.directory.with_name(str(number)))
    return root


@pytest.mark.parametrize("command", ["prune", "remove", "models", "verify", "push", "pull"])
def test_cost_is_linear_in_version_count(run_cli, tmp_path, operation_counts, command):
    totals = []
    for version_count in (4, 8, 12):
        root, remote = create_store(tmp_path / f"store-{version_count}", version_count), tmp_path / str(version_count)
        if command == "pull":
            firth.push(remote, store=root)
            root = tmp_path / f"replica-{version_count}"
        arguments = {"prune": ["--yes"], "remove": ["m", "--all", "--yes"], "push": [remote], "pull": [remote]}
        operation_counts.clear()
        assert run_cli(command, *arguments.get(command, []), "--store", root).exit_code == 0
        totals.append(operation_counts["operations"])
    assert totals[2] - totals[1] == totals[1] - totals[0] > 0
