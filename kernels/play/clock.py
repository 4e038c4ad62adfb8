"""A clock for kernels, by which they time runs and return to Python often enough for it to hear Ctrl-C."""

import ctypes
import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..jit import inline
from ..state.base import State
from ..state.fields import constant, derived

# The interpreter's own clock, which needs no GIL. The newer function writes its answer, and returns 0.
_COUNTER = "PyTime_PerfCounterRaw" if sys.version_info >= (3, 13) else "_PyTime_GetPerfCounter"
# A reading costs as much as a tenth of a fast round, so while steps are quick only every so many takes one.
_MOST_UNTIMED, _QUICK_NANOSECONDS = 64, 1_000_000


class Clock(State):
    slice_nanoseconds: int = constant(100_000_000)
    counter: int = derived(lambda n: ctypes.cast(getattr(ctypes.pythonapi, _COUNTER), ctypes.c_void_p).value)
    deadline: int = derived()
    last_reading: int = derived()
    untimed: int = derived()
    countdown: int = derived()


@intrinsic
def _read(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        written = cgutils.alloca_once_value(builder, word(0))
        function = builder.inttoptr(args[0], ir.FunctionType(word, [written.type]).as_pointer())
        returned, answer = builder.call(function, [written]), builder.load(written)
        return builder.select(builder.icmp_signed("!=", answer, word(0)), answer, returned)

    return types.int64(types.int64), generate


@inline
def nanoseconds(clock: Clock) -> int:
    return _read(clock.counter)


@inline
def start_slice(clock: Clock) -> None:
    clock.last_reading, clock.untimed, clock.countdown = nanoseconds(clock), 0, 0
    clock.deadline = clock.last_reading + clock.slice_nanoseconds


@inline
def is_time_up(clock: Clock) -> bool:
    """Call this after each step of a loop."""
    clock.countdown -= 1
    if clock.countdown >= 0:
        return False
    now = nanoseconds(clock)
    quick = now - clock.last_reading < _QUICK_NANOSECONDS
    clock.untimed = clock.countdown = min(2 * clock.untimed + 1, _MOST_UNTIMED) if quick else 0
    clock.last_reading = now
    return now >= clock.deadline
