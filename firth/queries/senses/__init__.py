"""Queries on a `sense2vec` model's word senses."""
