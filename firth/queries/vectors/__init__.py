"""Queries on word and text vectors: neighbours, analogies, similarities, the vocabulary and their batch forms."""
