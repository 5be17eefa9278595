"""Building blocks of the Numba kernels: decorators, SIMD intrinsics, random numbers and window sampling."""
