"""Importing this starts numba, which the first call of any kernel would otherwise pay for."""

from lmlpipe.compute.compiled import start_numba

start_numba()
