"""Where the time of a run goes, by a stopwatch around each compiled call."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from numba.core.dispatcher import Dispatcher


@contextmanager
def kernel_seconds(clock: Callable[[], float] = time.perf_counter) -> Iterator[dict[str, float]]:
    """Add up the time in each kernel that the Python layer calls."""
    seconds: dict[str, float] = Counter()  # type: ignore[assignment]

    def timed(name: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            began = clock()
            answer = kernel(*arguments)
            seconds[name] += clock() - began
            return answer

        return call

    with ExitStack() as patches:
        for title, module in list(sys.modules.items()):
            if title.startswith("fastmnl.") and not title.startswith("fastmnl.kernels"):
                for name, value in list(vars(module).items()):
                    if isinstance(value, Dispatcher):
                        patches.enter_context(mock.patch.object(module, name, timed(name, value)))
        yield seconds
