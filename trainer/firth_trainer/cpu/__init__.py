"""CPU training: multithreaded Numba kernels, each tested against the reference in `firth_trainer.pytorch`."""
