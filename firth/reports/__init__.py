"""Rendered output: the HTML audit report, and plots of maps and paths."""
