"""The HTTP server. It never imports the trainer, torch or numba."""
