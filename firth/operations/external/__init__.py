"""Embedding models outside the store: Python functions, and OpenAI-compatible services."""
