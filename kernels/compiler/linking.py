"""Optimising a kernel and all its helpers once, as a whole.

Numba optimises each function and makes machine code of it, and does so again inside each caller, and inside
their callers. For a loop that is eight calls deep, that is most of the time spent compiling.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        """Keep loops rolled. Most run over K or d, and would never leave an unrolled loop's remainder."""
        hints = ["llvm.loop.unroll.runtime.disable"], ["llvm.loop.interleave.count", ir.IntType(32)(1)]
        loop = module.add_metadata([None, *map(module.add_metadata, hints)])
        loop.operands = (loop, *loop.operands[1:])  # LLVM wants a loop's node to begin with itself.
        for function in module.functions:
            for block in function.blocks:
                if isinstance(block.terminator, ir.Branch | ir.ConditionalBranch):
                    block.terminator.set_metadata("llvm.loop", loop)
        super().add_ir_module(module)


class _HelperLibrary(_Library):
    """Only keeps its code, for the kernels that link it in."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        # A helper that nothing else can call need not be passed the parts of a state that it does not use.
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr" and function.name.startswith("_ZN7fastmnl"):
                function.linkage = "internal"
                # The JIT would bind later callers of the old name to this copy, which takes other arguments.
                function.name += ".local"
        super()._optimize_final_module()


class _OwnLibrary(Compiler):
    library_class: type

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class HelperCompiler(_OwnLibrary):
    library_class = _HelperLibrary


class KernelCompiler(_OwnLibrary):
    library_class = _KernelLibrary
