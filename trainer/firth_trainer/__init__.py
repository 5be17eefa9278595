"""Training: from a corpus to a published version. The only package that imports torch, numba or triton."""
