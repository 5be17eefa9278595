"""Readers that convert corpus files to a vocabulary and a memory-mapped stream of token ids."""
