"""Complex numbers and small matrices, one in each bin: the algebra that all kernels share."""
