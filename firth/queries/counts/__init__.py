"""Queries on count-based models and Brown clusters."""
