"""Readers and writers for other tools' file formats."""
