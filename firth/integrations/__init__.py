"""Adapters for other frameworks. Each module needs its framework, which Firth does not install."""
