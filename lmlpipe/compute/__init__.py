"""Compiled kernels, threads and progress."""
