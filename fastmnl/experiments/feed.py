"""The blocks of a run, in order: made on the spot, or ahead of time by other threads."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from ..environments.base import Block, Instance


def blocks_in_turn(
    instance: Instance, start: int, stop: int, size: Callable[[], int]
) -> Generator[Block, None, None]:
    """Rounds start..stop, in blocks of `size()` rounds."""
    while start < stop:
        block = instance._block(start, min(size(), stop - start))
        yield block
        start += block.count


@dataclass
class _Order:
    instance: Instance
    start: int
    count: int
    future: Future[Block]

    def take_over(self) -> bool:
        """Make the block on this thread, unless a helper has begun it."""
        if not self.future.cancel():
            return False
        self.future = Future()
        self.future.set_result(self.instance._block(self.start, self.count))
        return True


def blocks_ahead(
    instances: list[Instance], helpers: int, start: int, stop: int, size: Callable[[], int]
) -> Generator[Block, None, None]:
    """The same blocks as `blocks_in_turn`. Each of the equal `instances` holds one block at a time."""
    idle, orders = list(instances), deque[_Order]()
    pool = ThreadPoolExecutor(helpers, "fastmnl-feed")
    try:
        while start < stop or orders:
            while start < stop and idle:
                instance, count = idle.pop(), min(size(), stop - start)
                orders.append(_Order(instance, start, count, pool.submit(instance._block, start, count)))
                start += count
            # A fast learner would only wait, so it makes a later block meanwhile.
            while not orders[0].future.done() and any(order.take_over() for order in reversed(orders)):
                pass
            order = orders.popleft()
            yield order.future.result()
            idle.append(order.instance)
    finally:
        pool.shutdown(cancel_futures=True)
