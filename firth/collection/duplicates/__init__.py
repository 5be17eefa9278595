"""Clusters of near-duplicate records."""
