"""Ctrl-C during compilation.

LLVM calls back into Python, and an exception raised in such a callback is printed and then dropped. Most of a
compilation's time ends in one, so Ctrl-C would often be lost.
"""

import _thread
import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_RETRY_SECONDS = 0.005


def _interrupt_outside_llvm(number: int, frame: FrameType | None) -> None:
    modules = (caller.f_globals.get("__name__", "") for caller, _ in traceback.walk_stack(frame))
    if not any(module.startswith("llvmlite.binding") for module in modules):
        raise KeyboardInterrupt
    threading.Timer(_RETRY_SECONDS, _thread.interrupt_main).start()


@contextmanager
def reliable_interrupts() -> Iterator[None]:
    """Hold Ctrl-C back while LLVM is on the stack. A program's own handler is left alone."""
    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if ours:
        signal.signal(signal.SIGINT, _interrupt_outside_llvm)
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
