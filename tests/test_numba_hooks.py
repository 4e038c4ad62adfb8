"""Numba's private parts: each one that fastmnl leans on still exists, and few modules lean on any."""

import ast
import inspect
from pathlib import Path

import numba
import pytest
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.registry import CPUDispatcher

from fastmnl.kernels import jit
from fastmnl.kernels.compiler import dispatchers, linking

ROOT = Path(__file__).parents[1]
# What Numba documents for extensions.
PUBLIC = {"numba.extending", "numba.types", "numba.core.cgutils", "numba.core.event", "numba.core.errors"}
OVERRIDES = {
    JITCodeLibrary: [linking._Library, linking._HelperLibrary, linking._KernelLibrary],
    Compiler: [linking._OwnLibrary],
}
HOOKS = [
    (base, kind, name)
    for base, kinds in OVERRIDES.items()
    for kind in kinds
    for name, member in vars(kind).items()
    if inspect.isfunction(member)
] + [
    (CPUDispatcher, dispatchers.Dispatcher, "get_call_template"),
    (CPUDispatcher, dispatchers.StoredDispatcher, "compile"),
]


@pytest.mark.parametrize(("base", "kind", "name"), HOOKS)
def test_each_overridden_method_exists(base, kind, name):
    theirs, ours = (inspect.signature(getattr(each, name)).parameters for each in (base, kind))
    assert len(theirs) == len(ours)


def test_each_other_private_member_exists():
    assert isinstance(CPUDispatcher._numba_type_, property)
    assert callable(CompileResult._reduce) and callable(CompileResult._rebuild)
    assert "type_annotation" in CompileResult._fields


@jit.helper
def count_up(values, step):
    for i in range(len(values)):
        values[i] = i * step


def test_numba_goes_through_the_hooks():
    kernel = jit.uncached(lambda values: (count_up(values, 1), count_up(values, 2))[0])
    kernel.compile(signature := (numba.float64[::1],))
    (helper,) = count_up.overloads.values()  # not one for each literal
    assert isinstance(helper.library, linking._HelperLibrary) and helper.entry_point is not None
    assert "alloca" in helper.library.get_llvm_str()  # It was left unoptimised.
    assert "llvm.loop.unroll.runtime.disable" in helper.library.get_llvm_str()
    assert isinstance(kernel.overloads[signature].library, linking._KernelLibrary)
    assert "NRT_incref" not in helper.library.get_llvm_str()


def test_only_the_compiler_package_imports_private_parts():
    def private(path):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (prefix + alias.name for alias in node.names):
                    if (
                        name.startswith("numba.")
                        and name.count(".") > 1
                        and not name.startswith(tuple(PUBLIC))
                    ):
                        yield name

    sources = [path for folder in ("fastmnl", "kernels") for path in (ROOT / folder).rglob("*.py")]
    assert {path.parent.name for path in sources if any(private(path))} == {"compiler"}
