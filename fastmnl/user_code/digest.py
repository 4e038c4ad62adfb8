"""A digest of users' objects and of the code that they run, so that no run of other code is taken for theirs.

It reads bytecode, which a notebook's classes have too, and which is what runs even after its file is edited.
Where it errs, it errs towards telling equal things apart: that costs time, and never a wrong result.
"""

import dis
import hashlib
import io
import sys
import sysconfig
import threading
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from importlib import import_module
from importlib.util import find_spec, resolve_name
from itertools import pairwise
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..inputs.settings import Settings

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_PLAIN = (type(None), bool, int, float, complex, str, range, type(...))
_WITHOUT_SAY = (io.IOBase, type(threading.Lock()), type(threading.RLock()))
_CHANGING_METHODS = {"add", "append", "clear", "extend", "insert", "pop", "setdefault", "update"}
_TALLIES = (type(None), int, float, list, dict, set, deque)


def code_digest(*objects: Any) -> str:
    """Sixteen hexadecimal digits, equal in every process for equal objects that run equal code.

    It covers the objects' state, their classes and functions, and the helpers and constants that those use.
    Libraries count by name. What cannot be read, such as a generator, gives another digest each time.
    """
    try:
        return _Walk(objects).finish().hex()[:16]
    except RecursionError:
        return uuid.uuid4().hex[:16]


def is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "fastmnl"


def is_library(module: str) -> bool:
    """Whether a module is installed, as against a file of the user's or a notebook."""
    package = module.partition(".")[0]
    if package in ("fastmnl", *sys.builtin_module_names):
        return True
    spec = getattr(sys.modules[package], "__spec__", None) if package in sys.modules else find_spec(package)
    if spec is None or package == "__main__":
        return False
    places = [spec.origin or "", *(spec.submodule_search_locations or ())]
    return spec.origin == "frozen" or any(
        place.startswith(_STANDARD_LIBRARY) or "site-packages" in place or "dist-packages" in place
        for place in places
    )


class _Reading(NamedTuple):
    """What a function's bytecode does, with that of the functions inside it."""

    steps: list[Any]
    names: dict[str, None]  # of attributes and of variables, in order
    variables: dict[str, None]  # the global ones
    written: set[str]  # the variables that it changes
    imports: list[str]


@lru_cache(4096)
def _read(code: CodeType) -> _Reading:
    arguments = code.co_varnames, code.co_argcount, code.co_kwonlyargcount, code.co_exceptiontable
    reading = _Reading([arguments], dict.fromkeys(code.co_names), {}, set(), [])
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    # An expression such as `CALLS[name] += 1` begins where its variable does.
    changes = {_start(step) for step in steps if step.opname in ("STORE_SUBSCR", "STORE_SLICE")}
    called = {step.offset for step, after in pairwise(steps) if _calls_to_change(after)}
    for at, step in enumerate(steps):
        argument = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
        if isinstance(argument, CodeType):
            inner = _read(argument)
            argument = inner.steps
            reading.names.update(inner.names)
            reading.variables.update(inner.variables)
            reading.written.update(inner.written)
            reading.imports.extend(inner.imports)
        elif step.opname == "IMPORT_NAME":
            reading.imports.append("." * steps[at - 2].argval + argument)
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            reading.variables[argument] = None
        loads = step.opname in ("LOAD_GLOBAL", "LOAD_DEREF")
        stores = step.opname == "STORE_GLOBAL" or (
            step.opname == "STORE_DEREF" and argument in code.co_freevars
        )
        if stores or (loads and (_start(step) in changes or step.offset in called)):
            reading.written.add(argument)
        reading.steps.append(f"{step.opname} {_constant(argument)}")
    return reading


def _constant(value: Any) -> str:
    return repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)


def _start(step: dis.Instruction) -> Any:
    return step.positions and step.positions[::2]


def _calls_to_change(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_METHOD", "LOAD_ATTR") and step.argval in _CHANGING_METHODS


def _hash(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


class _Walk:
    """Data is read at once. Code waits in a queue, and stands for its place there, since code has cycles."""

    def __init__(self, roots: tuple[Any, ...]) -> None:
        self._seen: dict[int, tuple[Any, bytes]] = {}  # It holds each object, so that no id is used twice.
        self._code: deque[Any] = deque()
        self._variables: deque[tuple[Any, Any]] = deque()
        self._written: set[Any] = set()
        self._n_queued = 0
        # The package of what the user hands over is theirs, even if it is installed.
        homes = (getattr(getattr(root, "func", root), "__module__", None) or "" for root in roots)
        self._own = {home.partition(".")[0] for home in homes} - {"fastmnl", *sys.stdlib_module_names}
        self._parts = [self._digest(roots)]

    def finish(self) -> bytes:
        value: Any
        while self._code or self._variables:
            if self._code:
                code = self._code.popleft()
                value = self._class(code) if isinstance(code, type) else self._function(code)
            else:
                # A counter or a cache that the code itself changes is no constant.
                place, value = self._variables.popleft()
                value = None if place in self._written and isinstance(value, _TALLIES) else value
            self._parts.append(self._digest(value))
        return _hash(*self._parts)

    def _is_users(self, module: str | None) -> bool:
        return not module or module.partition(".")[0] in self._own or not is_library(module)

    def _digest(self, value: Any) -> bytes:
        if type(value) in _PLAIN:
            return _hash(ascii(value).encode())
        if type(value) in (bytes, bytearray):
            return _hash(b"bytes", value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"a cycle"
            self._seen[id(value)] = value, _hash(type(value).__name__.encode(), *self._contents(value))
        return self._seen[id(value)][1]

    def _contents(self, value: Any) -> list[bytes]:
        if type(value) in (set, frozenset):
            return sorted(map(self._digest, value))
        if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            data = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
            return [f"{value.dtype.str}{value.shape}".encode(), hashlib.sha256(data).digest()]
        return list(map(self._digest, self._pieces(value)))

    def _pieces(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return value
        if type(value) in (dict, MappingProxyType):
            return list(value.items())
        if isinstance(value, type | FunctionType):
            home = value.__module__ if isinstance(value, type) else value.__globals__.get("__name__")
            if self._is_users(home):
                self._code.append(value)
                self._n_queued += 1
                return [self._n_queued]
            # A library's decorator holds the user's function.
            inside = [] if isinstance(value, type) else [vars(value).get("__wrapped__") or _closure(value)]
            return [value.__qualname__, *inside]
        if isinstance(value, ModuleType):
            return [value.__name__]
        if isinstance(value, MethodType):
            return [value.__self__, value.__func__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, cached_property):
            return [value.func]
        if isinstance(value, _WITHOUT_SAY):
            return []
        if isinstance(value, Settings) and is_ours(type(value)):
            return [value.describe(), *getattr(value, "_user_code", tuple)()]
        try:
            # Numba's dispatchers, caches, static methods and their like.
            if hasattr(value, "__wrapped__"):
                return [type(value), value.__wrapped__]
            reduced = value.__reduce_ex__(4)
        except Exception:
            return [uuid.uuid4().hex]
        if isinstance(reduced, str):
            return [reduced]
        return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in reduced)]

    def _class(self, kind: type) -> list[Any]:
        members = {
            name: member
            for name, member in vars(kind).items()
            # From Python 3.14 annotations are a function, which holds the whole class with its caches.
            if not name.startswith("__annotate")
            and (callable(member) or not name.startswith(("__", "_abc_")))
        }
        return [kind.__name__, kind.__bases__, members]

    def _function(self, function: FunctionType) -> list[Any]:
        reading, scope = _read(function.__code__), function.__globals__
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        places = {name: (id(scope), name) for name in reading.variables if name in scope}
        places |= {name: (id(cell), name) for name, cell in cells.items()}
        self._written.update(places[name] for name in reading.written if name in places)
        values = {**scope, **_closure(function)}
        for name, place in places.items():
            self._use(place, values.get(name), reading, set())
        for name in reading.imports:
            with suppress(ImportError):
                name = resolve_name(name, scope.get("__package__"))
                if self._is_users(name):
                    self._use(name, import_module(name), reading, set())
        return ["\n".join(map(str, reading.steps)), function.__defaults__, function.__kwdefaults__]

    def _use(self, place: Any, value: Any, reading: _Reading, opened: set[str]) -> None:
        """Queue a variable. Of a user's module, the members that the function names are used too."""
        if not isinstance(value, ModuleType):
            self._variables.append((place, value))
        elif not self._is_users(value.__name__):
            self._parts.append(self._digest(value))
        elif value.__name__ not in opened:
            opened.add(value.__name__)
            for name in reading.names:
                if name in vars(value):
                    self._use((id(vars(value)), name), vars(value)[name], reading, opened)


def _closure(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is still empty.
            found[name] = cell.cell_contents
    return found
