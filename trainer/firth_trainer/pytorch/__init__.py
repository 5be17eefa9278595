"""The reference implementation of each model in PyTorch. It runs on any device, and the kernels must agree with it."""
