"""Queries on language models: filling blanks, predicting contexts, and the probability of a text."""
