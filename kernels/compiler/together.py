"""Compiling independent kernels side by side, in this process and in assistants that it starts.

All go through one list, and each takes the next kernel whose lock is free. The results meet on disk.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import Any

import numba
from numba.core.serialize import dumps
from tqdm import tqdm

from fastmnl.inputs._limits import cpu_count

from . import notice, store
from .dispatchers import Signature, StoredDispatcher, compiler_lock

Wanted = list[tuple[StoredDispatcher, Signature]]

# Each takes about 300 MB, and the largest kernel bounds the gain.
_MOST_ASSISTANTS = 7


def compile_together(kernels: Iterable[tuple[Any, Signature]]) -> None:
    """Make each kernel ready for its signature, as its `compile` would. List the slowest to compile first."""
    kernels = [(kernel, signature) for kernel, signature in kernels if signature not in kernel.overloads]
    if not kernels:
        return
    with compiler_lock:
        stored = [pair for pair in dict.fromkeys(kernels) if isinstance(pair[0], StoredDispatcher)]
        missing = [(kernel, signature) for kernel, signature in stored if not kernel.load(signature)]
        if len(missing) > 1 and not store.filling:
            _share_out(missing)
        for kernel, signature in kernels:
            kernel.compile(signature)


def _share_out(missing: Wanted) -> None:
    notice.announce()
    bar = tqdm(
        total=len(missing),
        desc="Compiling kernels, once",
        bar_format="{l_bar}{bar}| {n}/{total} [{elapsed}]",
        leave=False,
        disable=None if sys.stderr else True,
    )
    with bar, _assistants(missing):
        for wait in (False, True):
            for kernel, signature in missing:
                kernel.provide(signature, wait)
                bar.update(sum(each.load(types) for each, types in missing) - bar.n)


@contextmanager
def _assistants(missing: Wanted) -> Iterator[None]:
    # Of many workers that start at once, only one gets assistants. Without locks, none could share the work.
    with store.lock("assistants", wait=False) as held, ExitStack() as stack:
        if held and sys.executable and not getattr(sys, "frozen", False):
            try:
                orders = dumps(missing)
                for _ in range(min(cpu_count() - 1, len(missing) - 1, _MOST_ASSISTANTS)):
                    stack.enter_context(_assistant(orders))
            except Exception as error:  # Pickling can raise anything.
                store.log.info("cannot start a process to help compile: %r", error)
        yield


@contextmanager
def _assistant(orders: bytes) -> Iterator[None]:
    variables = {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "NUMBA_CACHE_DIR": numba.config.CACHE_DIR and str(store.chosen_root()),
        "OPENBLAS_NUM_THREADS": "1",
    }
    with TemporaryFile() as given, TemporaryFile() as said:
        given.write(orders)
        given.seek(0)
        command = [sys.executable, "-P", "-m", __name__]
        process = subprocess.Popen(command, stdin=given, stdout=said, stderr=said, env=os.environ | variables)
        try:
            yield
            if process.poll():
                said.seek(0)
                store.log.info("a process failed to help compile: %s", said.read().decode(errors="replace"))
        finally:
            process.kill()
            process.wait()


if __name__ == "__main__":
    with store.fill():
        for ordered, types in pickle.load(sys.stdin.buffer):
            ordered.provide(types, wait=False)
    os._exit(0)  # Tearing down the compiler would take time from the others.
