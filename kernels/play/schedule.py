"""Policy updates at times that are fixed in advance."""

from ..jit import inline
from ..state.base import State
from ..state.fields import constant
from ..vector.layout import NO_LIMIT, Integers


class Schedule(State):
    """An update after each multiple of `update_every` samples, and after each of `update_times`."""

    scheduled: bool = constant()
    update_every: int = constant(NO_LIMIT)
    update_times: Integers = constant(lambda n: (n.n_update_times,))
    n_update_times: int = constant()


@inline
def times_passed(schedule: Schedule, n_samples: int) -> int:
    low, high = 0, len(schedule.update_times)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if schedule.update_times[middle] <= n_samples else (low, middle)
    return low


@inline
def until_scheduled(schedule: Schedule, n_samples: int) -> int:
    """The samples from the first `n_samples` to the next update."""
    passed, times = times_passed(schedule, n_samples), schedule.update_times
    listed = times[passed] if passed < len(times) else NO_LIMIT
    return min(listed - n_samples, schedule.update_every - n_samples % schedule.update_every)
