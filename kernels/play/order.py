"""Noticing outcomes that arrive sorted, as when a log's clicks are appended to its other rows.

A fit that folds samples into a summary (see model.ridge) is right only if later samples are like them.
"""

import math

from ..jit import inline
from ..state.base import State
from ..state.fields import constant, derived, stored
from ..vector.layout import Integers

# No shorter streak of equal outcomes raises a doubt, and a doubt lasts twice as long.
LONG_STREAK = 1024
# Minus the log of a streak's chance, by the share that its outcome had before it.
_IMPLAUSIBLE = 200.0


class Order(State):
    """Only `Learner.update` keeps this. A simulation draws its outcomes in order."""

    order_matters: bool = constant()  # the policy has summarised samples, and cannot fit them again
    counts: Integers = stored(lambda n: (n.n_outcomes + 1,))
    outcome: int = stored()
    streak: int = stored()
    doubt_for: int = stored()  # folding is put off for so many more samples
    is_sorted: bool = derived()  # beyond doubt


@inline
def watch(order: Order, outcome: int) -> None:
    order.streak, order.outcome = order.streak + 1 if outcome == order.outcome else 1, outcome
    order.counts[outcome] += 1
    order.doubt_for = max(order.doubt_for - 1, 0)
    if order.streak >= LONG_STREAK or order.doubt_for:
        n_before = -order.streak
        for count in order.counts:
            n_before += count
        share = (order.counts[outcome] - order.streak + 1) / (n_before + 2)
        if -order.streak * math.log(share) > _IMPLAUSIBLE:
            order.doubt_for = 2 * LONG_STREAK
            # A first streak alone may only mean that other outcomes are rare.
            order.is_sorted |= n_before >= 16
