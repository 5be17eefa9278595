"""Runs every command that reads a file on mutated files, under memory and time limits.

python -m benchmarks.fuzzing [--cases 500] [--seed 0] [--only TARGET...] [--keep DIR]

A case is a small valid file with a few seeded mutations. It passes if the command succeeds, or exits with an error
message. It fails on a traceback, a signal, a NumPy warning, or reaching a limit.
"""

import hashlib
import json
import os
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import warnings
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import click
import psutil

from benchmarks.common import create_parser, print_header, print_row, run_forked
from benchmarks.fuzzing_samples import FuzzTarget, create_targets
from firth.utils.resources import get_cpu_count
from firth_app.cli.main import main as command
from firth_store.manifest import FileRecord, compute_content_digest

EXTRA_MEMORY_BYTES, TIMEOUT_SECONDS = 1 << 30, 10
_REJECTED_EXIT_CODE = 3
_NUMBERS = [b"0", b"-1", b"1", b"1e999", b"nan", b"1e-320", b"4294967296", b"2147483647", b"999999", b"9" * 5_000]
_TOKENS = [
    *_NUMBERS,
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"\xed\xa0\x80",
    b"\\ud800",
    b"null",
    b"true",
    b"[]",
    b"{}",
    b'""',
]
_TOKENS += [bytes([byte]) for byte in b"\n\r\t ,;:\"'[]{}=#/\\"]
_INT32_PATTERNS = [b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\0\0\0\0", b"\0\0\x80\x7f", b"\0\0\0\x01", b"\x01\0\0\0"]
_VALUE = re.compile(rb'-?\d[\d.]*|(?<=[:=] )"[^"]*"')


def mutate_bytes(sample: bytes, generator: random.Random) -> bytes:
    data = bytearray(sample)
    for _ in range(generator.choice([1, 1, 1, 2, 3, 8])):
        offset = generator.randrange(min(len(data), generator.choice([128, len(data)])) or 1)  # Favours the header.
        end = offset + generator.choice([1, 2, 8, 64])
        match generator.randrange(9):
            case 0:
                data[offset:end] = b""
            case 1:
                data[offset:] = b""
            case 2:
                data[offset : offset + 1] = bytes(
                    [byte ^ 1 << generator.randrange(8) for byte in data[offset : offset + 1]]
                )
            case 3:
                data[offset:offset] = generator.choice(_TOKENS)
            case 4:
                data[offset - offset % 4 : offset - offset % 4 + 4] = generator.choice(_INT32_PATTERNS)
            case 5:
                data[offset:offset] = data[offset : min(end, offset + 64)] * generator.choice([1, 10, 3_000])
            case 6:
                data[offset:offset] = generator.choice([b"[", b'{"a":', b'"', b" ", b"\n", b"a"]) * 100_000
            case _ if values := list(_VALUE.finditer(bytes(data[:5_000]))):
                value = generator.choice(values)
                data[value.start() : value.end()] = generator.choice(_TOKENS[:20])
    return bytes(data[: 1 << 20])


def _mutate_pushed_version(directory: Path, generator: random.Random) -> None:
    """Mutate a pushed version's manifest or one of its files, and recompute the checksums, as its publisher could."""
    [document] = directory.glob("*/versions/*")
    raw, files = document.read_bytes().partition(b"\n")[2], document.parents[1] / "files"
    if generator.random() < 0.5:
        raw = mutate_bytes(raw, generator)
    else:
        fields = json.loads(raw)
        name = generator.choice([name for name, record in fields["files"].items() if not record["derived"]])
        content = mutate_bytes((files / fields["files"][name]["sha256"] / name).read_bytes(), generator)
        fields["files"][name].update(size=len(content), sha256=(checksum := hashlib.sha256(content).hexdigest()))
        (files / checksum).mkdir(exist_ok=True)
        (files / checksum / name).write_bytes(content)
        raw = json.dumps(fields).encode()
    try:
        fields = json.loads(raw)
        records = {name: FileRecord(**record) for name, record in fields["files"].items()}
        raw = json.dumps(fields | {"digest": compute_content_digest(fields["content"], records)}).encode()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    document.write_bytes(hashlib.sha256(raw).hexdigest().encode() + b"\n" + raw)


def _run_commands(target: FuzzTarget, path: Path) -> int:
    """Return the number of the target's commands that were rejected. If the first is, the others are skipped."""
    rejected_count = 0
    for index, line in enumerate(target.commands):
        try:
            command([part.format(file=path, store=path.parent / "store") for part in line], standalone_mode=False)
        except click.ClickException as error:
            if isinstance(error.__cause__, MemoryError):
                raise
            rejected_count += 1
            if not index:
                break
    return rejected_count


def _run_case(target: FuzzTarget, path: Path, seed: str | None) -> None:
    for descriptor in (1, 2):
        os.dup2(os.open(path.parent / "output", os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    if seed and path.is_dir():
        _mutate_pushed_version(path, random.Random(seed))
    elif seed:
        path.write_bytes(mutate_bytes(path.read_bytes(), random.Random(seed)))
    resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + EXTRA_MEMORY_BYTES,) * 2)
    signal.alarm(TIMEOUT_SECONDS)
    warnings.simplefilter("error", RuntimeWarning)
    if _run_commands(target, path):
        os._exit(_REJECTED_EXIT_CODE)


def _copy_sample(target: FuzzTarget, directory: Path) -> Path:
    directory.mkdir()
    (shutil.copytree if target.sample.is_dir() else shutil.copy)(target.sample, directory / target.sample.name)
    return directory / target.sample.name


def fuzz_target(
    name: str, target: FuzzTarget, case_count: int, seed: int, directory: Path, failure_directory: Path | None
) -> Counter:
    outcomes, running, pending = Counter(), {}, list(range(case_count))
    while pending or running:
        if pending and len(running) < get_cpu_count():
            case = f"{name}-{seed}-{pending.pop()}"
            running[run_forked(_run_case, target, _copy_sample(target, directory / case), case)] = case
            continue
        pid, status = os.wait()
        case, code = running.pop(pid), os.waitstatus_to_exitcode(status)
        outcome = {0: "accepted", _REJECTED_EXIT_CODE: "rejected"}.get(code, "failures")
        outcomes[outcome] += 1
        if outcome == "failures":
            last_line = (directory / case / "output").read_text(errors="replace").strip().rpartition("\n")[2]
            print(f"{case}: {signal.Signals(-code).name if code < 0 else last_line[:200]}", file=sys.stderr)
            if failure_directory:
                shutil.copytree(directory / case, failure_directory / case, dirs_exist_ok=True)
        shutil.rmtree(directory / case)
    return outcomes


def _warm_up(target: FuzzTarget, path: Path) -> None:
    """Run the unmodified sample in this process, which checks that it is valid and lets the cases inherit imports."""
    with open(os.devnull, "w") as null_file, redirect_stdout(null_file), redirect_stderr(null_file):  # noqa: PTH123
        assert not _run_commands(target, path), f"the unmodified {target.sample.name} was rejected"


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--cases", type=int, default=500, help="cases per target")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", metavar="TARGET")
    parser.add_argument("--keep", type=Path, help="copy the failing cases to this directory")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # OpenMP's thread pool is not fork-safe.
    total = Counter()
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        os.environ["FIRTH_STORE"] = str(directory / "models")
        selected = {name: target for name, target in create_targets(directory).items() if name in (args.only or [name])}
        print_header("target", "accepted", "rejected", "failures")
        for name, target in selected.items():
            _warm_up(target, _copy_sample(target, directory / f"{name}-whole"))
            total += (outcomes := fuzz_target(name, target, args.cases, args.seed, directory, args.keep))
            print_row(name, outcomes["accepted"], outcomes["rejected"], outcomes["failures"])
    print_row(f"{len(selected)} targets", total["accepted"], total["rejected"], total["failures"])
    sys.exit(bool(total["failures"]))


if __name__ == "__main__":
    main()
