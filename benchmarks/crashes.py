"""Kills processes that write to a store, and checks after each kill that no published version is lost or damaged.

python -m benchmarks.crashes [--kills 200] [--seed 0] [--corpus FILE]
python -m benchmarks.crashes --each-step

By default, two concurrent writers publish, import, compress, update a collection, alias, remove, prune, push and pull
(and train, given a corpus) until they receive SIGKILL at a random time. --each-step instead injects a fault at every
file operation in turn, once as a kill and once as a full disk, as SQLite's tests do.
"""

import errno
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import nullcontext, suppress
from itertools import count
from pathlib import Path

import numpy as np

import firth
from benchmarks.common import create_parser, describe_hardware, run_forked
from firth.collection.collection import Collection
from firth_store.orphan_cleanup import find_orphans
from firth_store.store import Store

_FILE_EVENTS = {"open", "os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.chmod", "os.link"}
_FULL_DISK_EVENTS = {"open", "os.mkdir", "os.rename", "os.link"}


class CrashEnvironment:
    """A store, its remote directory, a replica, and a journal of the operations that were reported as complete."""

    def __init__(self, directory: Path, word_count: int, corpus: Path | None = None) -> None:
        self.directory, self.word_count, self.corpus = directory, word_count, corpus
        self.store, self.replica = Store(directory / "store"), Store(directory / "replica")
        self.remote = directory / "remote"
        self.operations = [self.publish, self.import_vectors, self.compress, self.alias, self.remove, self.prune]
        self.operations += [self.update_collection] * 2
        self.operations += [self.push, self.pull, self.train] if corpus else [self.push, self.pull]

    def populate(self) -> None:
        for seed in range(3):
            self.publish(seed)
        firth.open("m", self.store.root).export(self.directory / "vectors.bin")
        self.store.set_alias("m@2", "prod")
        firth.push(self.remote, "m@prod", store=self.store.root)

    def create_collection(self) -> None:
        """Publish a collection that is large enough for its first segment to be shared by its updates."""
        records = [{"id": row, "text": f"w{row % 20} w{row % 7}"} for row in range(1_200)]
        model = firth.index(records, "c", model="m@2", store=self.store.root)
        self.append_journal("published", "store", model.ref, model.version.manifest.digest)

    def append_journal(self, kind: str, *values: str) -> None:
        descriptor = os.open(os.fsencode(self.directory / "journal"), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(descriptor, json.dumps([kind, *values]).encode() + b"\n")
        os.close(descriptor)

    def read_journal(self, kind: str) -> list[list[str]]:
        entries = map(json.loads, (self.directory / "journal").read_text().splitlines())
        return [values for entry_kind, *values in entries if entry_kind == kind]

    def record_published(self, ref: str, store: Store) -> None:
        self.append_journal("published", store.root.name, ref, store.open(ref).manifest.digest)

    def publish(self, seed: int) -> None:
        vectors = np.random.default_rng(seed).normal(size=(self.word_count, 50))
        model = firth.publish("m", [f"w{row}" for row in range(self.word_count)], vectors, store=self.store.root)
        self.append_journal("published", "store", model.ref, model.version.manifest.digest)

    def import_vectors(self, seed: int) -> None:
        result = firth.import_vectors(self.directory / "vectors.bin", "m", store=self.store.root)
        self.record_published(result.model, self.store)

    def compress(self, seed: int) -> None:
        self.record_published(firth.compress("m@latest", name="m", store=self.store.root).model, self.store)

    def update_collection(self, seed: int) -> None:
        records = [{"id": f"new{seed}", "text": "w1 w2"}]
        model = firth.index(records, parent="c", delete=[seed % 100], store=self.store.root)
        self.append_journal("published", "store", model.ref, model.version.manifest.digest)
        self.append_journal("upserted", records[0]["id"])

    def train(self, seed: int) -> None:
        from firth_trainer.train import train

        options = {"dim": 16, "epochs": 2, "threads": 1, "device": "cpu", "seed": seed}
        self.record_published(train([self.corpus], "m", options, self.store).ref, self.store)

    def alias(self, seed: int) -> None:
        firth.alias(f"m@{random.Random(seed).choice(self.store.list_versions('m'))}", "prod", store=self.store.root)

    def approve_removal(self, removal) -> bool:
        self.append_journal("removable", *removal.versions)
        return True

    def remove(self, seed: int) -> None:
        firth.remove(f"m@{self.store.list_versions('m')[0]}", approve=self.approve_removal, store=self.store.root)

    def prune(self, seed: int) -> None:
        firth.prune(keep=1 + seed % 4, approve=self.approve_removal, store=self.store.root)

    def push(self, seed: int) -> None:
        firth.push(self.remote, newest=1, store=self.store.root)

    def pull(self, seed: int) -> None:
        for ref in firth.pull(self.remote, newest=1, store=self.replica.root).copied:
            self.record_published(ref, self.replica)

    def check_stores(self, verified: set[Path]) -> int:
        """Check the stores against the journal, and return the number of orphaned files that were then deleted.

        Every version that is not in `verified` has its checksums verified, and is added to it.
        """
        removable, digests = {ref for refs in self.read_journal("removable") for ref in refs}, {}
        for store_name, ref, digest in self.read_journal("published"):
            assert digests.setdefault(ref, digest) == digest, f"{ref} was assigned to two versions"
            store = Store(self.directory / store_name)
            if store.get_version_path(ref[0], int(ref[2:])).exists():
                assert store.open(ref).manifest.digest == digest, f"{ref} has changed"
            else:
                assert store_name == "store", f"{ref} is lost from the replica"
                assert ref in removable, f"{ref} is lost"
        for store in (self.store, self.replica):
            assert set(store.list_aliases("m").values()) <= set(store.list_versions("m")), "an alias is broken"
            versions = [(name, number) for name in "mc" for number in store.list_versions(name)]
            for name, number in versions:
                if (path := store.get_version_path(name, number)) not in verified:
                    model = firth.open(f"{name}@{number}", store.root)
                    model.version.verify()
                    assert (model.search("w1") if name == "c" else model.neighbours(model.words[0], 1)).results
                    verified.add(path)
        for (record_id,) in self.read_journal("upserted"):
            assert Collection(self.store.open("c")).find_record(record_id), f"the upsert of {record_id} is lost"
        assert "prod" in self.store.list_aliases("m"), "an alias is lost"
        orphan_count = len([*find_orphans(self.store.root), *find_orphans(self.replica.root)])
        for store in (self.store, self.replica):
            store.delete_orphans()
            scratch_files = [path for path in store.root.glob(".scratch/*/*") if path.name != ".lock"]
            assert not scratch_files + list(store.root.rglob("*.part")), "orphaned files remain"
        return orphan_count

    def check_remote(self) -> None:
        with tempfile.TemporaryDirectory() as empty_store:
            assert not firth.pull(self.remote, trust_index=True, store=empty_store).failed, (
                "a pushed version is damaged"
            )


def _run_writer(environment: CrashEnvironment, seed: int) -> None:
    generator = random.Random(seed)
    while True:
        operation = generator.choice(environment.operations)
        environment.append_journal("started", str(os.getpid()), operation.__name__)
        with suppress(firth.ConflictError, firth.UnknownModelError):  # The two writers race.
            operation(generator.randrange(2**31))


def run_random_kills(directory: Path, kill_count: int, seed: int, corpus: Path | None) -> None:
    environment, generator = CrashEnvironment(directory, 5_000, corpus), random.Random(seed)
    verified, orphan_count, killed = set(), 0, []
    environment.populate()
    environment.create_collection()
    if corpus:
        environment.train(0)  # The forked writers inherit the compiled kernels.
    for _ in range(kill_count // 2):
        writers = [run_forked(_run_writer, environment, generator.randrange(2**31)) for _ in range(2)]
        for writer in writers:
            time.sleep(generator.uniform(0.02, 0.4))
            os.kill(writer, signal.SIGKILL)
            assert os.waitstatus_to_exitcode(os.waitpid(writer, 0)[1]) == -signal.SIGKILL, "a writer crashed"
        killed += map(str, writers)
        orphan_count += environment.check_stores(verified)
    environment.check_stores(set())
    environment.check_remote()
    started, published = environment.read_journal("started"), environment.read_journal("published")
    last_operations = dict(started)
    interrupted = Counter(last_operations.get(pid, "startup") for pid in killed)
    print(f"{len(killed)} kills, during {dict(interrupted.most_common())}")
    print(f"{len(started):,} operations, {len(published):,} versions published")
    print(f"None lost or damaged; {orphan_count} orphaned files were deleted after the kills, and none remains")


def _inject_fault(step: int, full_disk: bool, environment: CrashEnvironment, operation: str) -> None:
    steps = count(1)

    def handle_audit_event(event: str, arguments: tuple) -> None:
        path = arguments[0] if event in (_FULL_DISK_EVENTS if full_disk else _FILE_EVENTS) else b""
        is_store_path = isinstance(path, str | Path) and (
            str(path).startswith(str(environment.directory)) or "/" not in str(path)
        )
        if is_store_path and (event != "open" or arguments[2] & os.O_CREAT) and (current_step := next(steps)) >= step:
            if current_step == step:
                environment.append_journal("stopped")
            if not full_disk:
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.addaudithook(handle_audit_event)
    with suppress(OSError, firth.FirthError) if full_disk else nullcontext():
        getattr(environment, operation)(0)


def run_step_faults(directory: Path) -> None:
    template, fault_counts = CrashEnvironment(directory / "template", 20), Counter()
    template.populate()
    environment = CrashEnvironment(directory / "current", 20)
    for operation in ("publish", "alias", "remove", "prune", "push", "pull", "update_collection"):
        if operation == "update_collection":  # Its many files would multiply the steps of the other operations.
            template.create_collection()
        for full_disk in (False, True):
            for step in count(1):
                shutil.rmtree(environment.directory, ignore_errors=True)
                shutil.copytree(template.directory, environment.directory)
                status = os.waitpid(run_forked(_inject_fault, step, full_disk, environment, operation), 0)[1]
                assert os.waitstatus_to_exitcode(status) in (0, -signal.SIGKILL), f"{operation} failed at step {step}"
                environment.check_stores(set())
                if not environment.read_journal("stopped"):
                    break
                fault_counts[operation] += 1
                with suppress(firth.ConflictError if operation == "remove" else ()):  # Only prod's version may remain.
                    getattr(environment, operation)(0)  # The store must still be writable.
                if operation in ("push", "pull"):
                    environment.check_remote()
    print(f"{fault_counts.total()} faults, {dict(fault_counts)}; no version lost or damaged")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--corpus", type=Path, help="a small corpus, which adds training to the operations")
    parser.add_argument("--each-step", action="store_true")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # OpenMP's thread pool is not fork-safe.
    print(describe_hardware())
    with tempfile.TemporaryDirectory() as directory:
        if args.each_step:
            run_step_faults(Path(directory))
        else:
            run_random_kills(Path(directory), args.kills, args.seed, args.corpus)


if __name__ == "__main__":
    main()
