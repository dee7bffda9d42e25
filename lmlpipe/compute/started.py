"""Importing this starts numba, which the first call of any kernel would otherwise pay for."""

from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

cpu_target.target_context.refresh()
rtsys.initialize(cpu_target.target_context)
