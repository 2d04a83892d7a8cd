"""Neural networks, evaluated by our own kernels."""
