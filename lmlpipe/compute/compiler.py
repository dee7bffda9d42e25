"""numba's compiler, without the work that our kernels do not need.

That work would add half to the time to compile them, which is most of a first run.
"""

import contextlib
import gc
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite.binding as llvm
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import PassManager
from numba.core.targetconfig import ConfigStack
from numba.core.types.functions import BaseFunction

from lmlpipe.compute.intrinsics import free_scratch

_find_call_type = BaseFunction.get_call_type
_call_types: dict[Any, tuple[Any, Any]] = {}


class Compiler(CompilerBase):
    """It has no passes for closures, `with`, whole-array expressions or counting references."""

    def define_pipelines(self) -> list[PassManager]:
        passes = PassManager("kernel")
        for each in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.AnnotateTypes,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(each)
        passes.finalize()
        return [passes]


def compile_kernel(compile_: Callable[..., Any], context: Any, *signature: Any) -> Any:
    """numba holds its compiler's lock meanwhile, so no other code is affected."""
    codegen = context.codegen()
    set_env = codegen.set_env

    def set_env_if_compiled(name: str, env: Any) -> None:
        # Only machine code has a place for its environment.
        if codegen._engine.get_global_value_address(name):
            set_env(name, env)

    with (
        _replaced(codegen, "_library_class", _Library),
        _replaced(codegen, "set_env", set_env_if_compiled),
        _replaced(BaseFunction, "get_call_type", _remembered_call_type),
        contextlib.ExitStack() as after,
    ):
        if gc.isenabled():
            gc.disable()
            after.callback(gc.enable)
        return compile_(*signature)


@contextlib.contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def _remembered_call_type(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    """numba would try dozens of templates at each `+` and `[]`, several times over."""
    flags = ConfigStack.top_or_none()
    key = function, tuple(arguments), tuple(dict(keywords).items()), flags and bool(flags.fastmath)
    if key not in _call_types:
        signature = _find_call_type(function, context, arguments, keywords)
        _call_types[key] = signature, function.get_impl_key(signature)
    signature, function._impl_keys[signature.args] = _call_types[key]
    return signature


class _Library(JITCodeLibrary):
    """Code that is optimised and turned into machine code once, as part of a whole kernel.

    numba would do both for each function that a kernel calls, down to `min`, and again for each of
    its callers, although only the last copy ever runs.
    """

    def add_ir_module(self, module: Any) -> None:
        free_scratch(module)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Some loops are not vectorised without a first tidying."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        if self._is_kernel():
            passes, builder = self._codegen._module_pass_manager()
            passes.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        # A kernel that this one calls may come from the cache, as machine code with no module.
        if self._is_kernel() or getattr(self, "_compiled_object", None):
            super()._finalize_final_module()
        self._finalized = True

    def _is_kernel(self) -> bool:
        """Whether it has a wrapper through which Python calls it."""
        return any(it.name.startswith("_ZN7cpython") for it in self._final_module.functions)
