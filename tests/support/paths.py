"""Directories that tests read."""

from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[2]
FIXTURE_STORES = PROJECT_ROOT / "tests" / "stores"
