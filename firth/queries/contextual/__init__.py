"""Queries on contextual word vectors."""
