"""The decorators that compile every kernel, so that all share one set of flags and a safe disk cache."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from .compiler.dispatchers import Dispatcher, KernelDispatcher, StoredDispatcher, bind
from .compiler.linking import HelperCompiler, KernelCompiler, LinkableCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

if numba.config.DISABLE_JIT:
    raise ImportError(
        "fastmnl does not support NUMBA_DISABLE_JIT=1: its kernels use vector instructions that Python "
        "cannot run. Unset it; NUMBA_BOUNDSCHECK=1 helps to debug compiled code"
    )

# No fastmath: a lane must round the same way wherever it falls in a block. Without the runtime (_nrt)
# nothing counts references, and a kernel cannot allocate: its caller passes the scratch space.
_FLAGS = {"nogil": True, "fastmath": False, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_HELPER_FLAGS = {**_FLAGS, "no_cpython_wrapper": True}


def uncached(function: Function) -> Function:
    """Compile a function that Python calls, anew in each process."""
    return cast(Function, Dispatcher(function, uncached, KernelCompiler, **_FLAGS))


def cached(function: Function) -> Function:
    """Compile a function that users' compiled code calls, and keep it on disk in a form that it can link."""
    return cast(Function, StoredDispatcher(function, cached, LinkableCompiler, **_FLAGS))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep it on disk. Other kernels may call it too."""
    dispatcher = KernelDispatcher(function, kernel, KernelCompiler, **_FLAGS)
    dispatcher.as_helper = helper(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, Dispatcher(function, helper, HelperCompiler, **_HELPER_FLAGS))


def inline(function: Function) -> Function:
    """Compile a small function into each kernel that calls it."""
    return cast(Function, Dispatcher(function, inline, HelperCompiler, **_HELPER_FLAGS, forceinline=True))


def bound(template: Function, **parts: Any) -> Function:
    """A copy of a function in which some global names mean these. A closure would defeat the disk cache."""
    return cast(Function, bind(template, parts))
