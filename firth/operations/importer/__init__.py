"""Importing other tools' vector files as versions."""
