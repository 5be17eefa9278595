"""GPU training: fused Triton kernels, each tested against the reference in `firth_trainer.pytorch`."""
