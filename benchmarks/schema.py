"""Runs schemathesis on every operation of a server, checking for 5xx statuses and responses outside their schemas.

python -m benchmarks.schema REF... [--store DIR] [--examples 100] [--phases examples,coverage,fuzzing] [--seed 0]

A model with subwords has a vector for every word, so generated queries pass the lookup. Each further REF is used for
the paths that have not yet returned 200. The server has an API key and a rate limit, so that the OpenAPI document
includes their responses.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import httpx

from benchmarks.common import create_parser, make_environment
from benchmarks.load import make_serve_command, start_server
from firth_store.store import Store

CHECKS = [
    *("not_a_server_error", "status_code_conformance", "content_type_conformance", "response_headers_conformance"),
    *("response_schema_conformance", "ignored_auth"),
]
UNLOGGED_PATHS = {"/healthz", "/readyz", "/metrics"}


def run_schemathesis(url: str, ref: str, paths: set[str], args: argparse.Namespace) -> bool:
    """Test `paths` against the version `ref`, and return whether every check passed."""
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json"]
    command += ["--header", "Authorization: Bearer key", "--checks", ",".join(CHECKS), "--phases", args.phases]
    command += ["--max-examples", args.examples, "--seed", args.seed, "--suppress-health-check", "all"]
    command += [f"--include-path={path}" for path in sorted(paths)]
    with tempfile.TemporaryDirectory() as directory:
        pinned = {"path.ref": ref, "query.with": ref, "body.with": [ref], "body.model": ref}
        settings = "".join(f'"{name}" = {json.dumps(value)}\n' for name, value in pinned.items())
        Path(directory, "schemathesis.toml").write_text(f"[parameters]\n{settings}")
        process = subprocess.run(list(map(str, command)), cwd=directory, env=make_environment(NO_PROXY="127.0.0.1"))
    return process.returncode == 0


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("refs", nargs="+")
    parser.add_argument("--store")
    parser.add_argument("--examples", type=int, default=100, help="examples per operation")
    parser.add_argument("--phases", default="examples,coverage,fuzzing")
    parser.add_argument("--paths", default="", help="test only the paths that match this regular expression")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    serve = make_serve_command(Store(args.store).root)
    with start_server(serve, FIRTH_API_KEYS="key", FIRTH_RATE_LIMIT="100000/second") as server:
        uncovered_paths, failed = (
            set(httpx.get(f"{server.url}/openapi.json", trust_env=False, timeout=60).json()["paths"]),
            False,
        )
        uncovered_paths = {path for path in uncovered_paths if re.search(args.paths, path)}
        for ref in args.refs:
            failed |= not run_schemathesis(server.url, ref, uncovered_paths, args)
            lines = [json.loads(line) for line in server.log_path.read_text().splitlines() if line.startswith("{")]
            uncovered_paths -= {line["route"] for line in lines if line.get("status") == 200} | UNLOGGED_PATHS
            if not uncovered_paths:
                break
    statuses = Counter(line["status"] for line in lines if "status" in line)
    print(f"The server's log has {statuses.total():,} requests: {dict(sorted(statuses.items()))}")
    print(f"Paths that never returned 200: {', '.join(sorted(uncovered_paths)) or 'none'}")
    for line in lines:
        if line["level"] == "error":
            print(line)
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
