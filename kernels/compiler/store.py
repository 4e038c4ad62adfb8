"""Compiled kernels on disk. A damaged or unwritable file costs a compilation, never the run."""

import hashlib
import logging
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import numba
from numba.misc.appdirs import user_cache_dir

from .builds import native_build

log = logging.getLogger("fastmnl.kernels")

# A process that holds a lock for longer is taken to be suspended.
_PATIENCE_SECONDS = 180
_CHECKSUM_BYTES = 32


def _candidates() -> list[Path]:
    chosen = [Path(numba.config.CACHE_DIR, "fastmnl").absolute()] if numba.config.CACHE_DIR else []
    usual = [Path(__file__).parents[1] / "__pycache__", Path(user_cache_dir("numba", False), "fastmnl")]
    return [root / native_build().name for root in chosen + usual]


@cache
def writable_folder() -> Path | None:
    """Where this process keeps what it compiles."""
    for folder in _candidates():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            log.info("fastmnl: cannot keep kernels in %s: %s", folder, error)
        else:
            return folder
    return None


def paths(name: str) -> Iterator[Path]:
    """The files that may hold a kernel: in any read-only cache, and then in the writable one."""
    for folder in _candidates():
        yield folder / name
        if folder == writable_folder():
            break


def _checksum(path: Path, body: bytes) -> bytes:
    """It covers the names too, so that a sound file of another kernel or build fails it."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + body).digest()


def read(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        log.warning("fastmnl: cannot read the compiled kernel %s: %s", path, error)
        return None
    body = content[_CHECKSUM_BYTES:]
    if content[:_CHECKSUM_BYTES] != _checksum(path, body):
        log.warning("fastmnl: the compiled kernel %s is damaged, and is not used", path)
        return None
    return zlib.decompress(body)


def write(name: str, payload: bytes) -> None:
    if (folder := writable_folder()) is None:
        return
    path, draft = folder / name, folder / f"{os.urandom(8).hex()}.tmp"
    body = zlib.compress(payload)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(_checksum(path, body) + body)
        draft.replace(path)
    except OSError as error:
        log.warning("fastmnl: cannot write the compiled kernel %s: %s", path, error)
        _remove(draft)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


@contextmanager
def sole_compiler(name: str) -> Iterator[None]:
    """Wait while another process compiles this kernel. Without a lock, both compile it."""
    from filelock import FileLock  # Slow to import, and a warm start needs no lock.

    with ExitStack() as stack:
        if (folder := writable_folder()) is not None:
            path = folder / f"{name}.lock"
            stack.callback(_remove, path)  # Whoever still waits for it will find the kernel.
            try:
                stack.enter_context(FileLock(path, timeout=_PATIENCE_SECONDS))
            except (OSError, NotImplementedError) as error:
                log.info("fastmnl: compiling without the lock %s: %s", path, error)
        yield
