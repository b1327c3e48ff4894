"""Builds the AD runtime: derivatives of BLAS and LAPACK calls on one backend's own kernels."""
