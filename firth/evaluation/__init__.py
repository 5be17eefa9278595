"""Evaluation on analogy, word-similarity and sentence-similarity datasets."""
