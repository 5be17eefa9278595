"""Exporting a version's vectors or clusters in other tools' formats."""
