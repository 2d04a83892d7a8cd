"""How the engine runs: compiled kernels, SIMD, threads and progress."""
