"""Copying versions and aliases between a store and object storage."""
