"""From clicks, a box or scribbles to one object's mask. Only `preparation` uses kernels."""
