"""Bias probes, and audits that run suites of them."""
