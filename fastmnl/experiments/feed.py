"""The blocks of a run, in order: made on the spot, or ahead of time by other threads."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

from ..environments.base import Block, Instance
from ..policies.forecast import Forecast, Forecaster

Fed: TypeAlias = tuple[Block, Forecast | None]


def blocks_in_turn(
    instance: Instance, start: int, stop: int, size: Callable[[], int]
) -> Generator[Fed, None, None]:
    """Rounds start..stop, in blocks of `size()` rounds."""
    while start < stop:
        block = instance._block(start, min(size(), stop - start))
        yield block, None
        start += block.count


class Slot(NamedTuple):
    """The buffers of one block in the making."""

    instance: Instance
    forecaster: Forecaster | None


def _make(instance: Instance, forecaster: Forecaster | None, start: int, count: int) -> Fed:
    block = instance._block(start, count)
    return block, forecaster.choose(block.sets, start, count) if forecaster else None


@dataclass
class _Order:
    slot: Slot
    make: Callable[[], Fed]
    future: Future[Fed]

    def take_over(self) -> bool:
        """Make the block on this thread, unless a helper has begun it."""
        if not self.future.cancel():
            return False
        self.future = Future()
        self.future.set_result(self.make())
        return True


def blocks_ahead(
    slots: list[Slot], helpers: int, start: int, stop: int, size: Callable[[], int]
) -> Generator[Fed, None, None]:
    """The same blocks as `blocks_in_turn`, with the learner's choices where those can be foreseen."""
    idle, orders = list(slots), deque[_Order]()
    pool = ThreadPoolExecutor(helpers, "fastmnl-feed")
    try:
        while start < stop or orders:
            while start < stop and idle:
                slot, count = idle.pop(), min(size(), stop - start)
                foreseen = slot.forecaster is not None and slot.forecaster.prepare(start + count)
                make = partial(_make, slot.instance, slot.forecaster if foreseen else None, start, count)
                orders.append(_Order(slot, make, pool.submit(make)))
                start += count
            # A fast learner would only wait, so it makes a later block meanwhile.
            while not orders[0].future.done() and any(order.take_over() for order in reversed(orders)):
                pass
            order = orders.popleft()
            yield order.future.result()
            idle.append(order.slot)
    finally:
        pool.shutdown(cancel_futures=True)
