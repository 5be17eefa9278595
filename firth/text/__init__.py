"""Tokenization, word normalisation and word-list parsing."""
