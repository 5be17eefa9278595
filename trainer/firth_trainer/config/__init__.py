"""Training options and the algorithm registry. Imports neither numba nor torch, so the CLI starts quickly."""
