"""Queries on several versions: their differences, a word's path through them, and translation between them."""
