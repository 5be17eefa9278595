"""Adapts a collection's encoder: samples the records, runs the trainer in a child process, and stores its result."""
