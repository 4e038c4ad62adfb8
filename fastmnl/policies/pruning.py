"""Playing the largest mean + width between rare updates, for a model with many parameters."""

from functools import partial

from ..engine.core import Actor
from ..io.archive import Archive
from ..kernels.calls import DirectCall
from ..kernels.model.ceiling import Ceiling, ceiling_room
from ..kernels.model.likelihood import likelihood_work
from ..kernels.policies.pruning import (
    Pruning,
    ceiling_book,
    choose_pruned,
    play_pruning,
    pruning_work,
    renew_ceiling,
)
from ..kernels.vector.layout import ArmSets, Plays
from .optimistic import OptimisticActor, OptimisticCore, Work

# From this many parameters on, a tight bound on widths saves more than it costs.
PRUNING_SIZE = 32

_choose_pruned, _renew_ceiling = DirectCall(choose_pruned), DirectCall(renew_ceiling)


class PruningActor(OptimisticActor):
    def __init__(self, core: "PruningCore", ceiling: Ceiling) -> None:
        super().__init__(core)
        self._ceiling = Ceiling(*(part.copy() for part in ceiling))

    def workspace(self, most_arms: int) -> Work:
        n_outcomes, dim = self.estimate.theta.shape
        return Work(pruning_work(n_outcomes, dim, most_arms), likelihood_work(n_outcomes, dim))

    def choose(self, sets: ArmSets, plays: Plays, first: int, stop: int, work: Work) -> None:
        _choose_pruned(self.estimate, self._ceiling, sets, plays, first, stop, work.choosing)


class PruningCore(OptimisticCore):
    loop = play_pruning

    def _with_work(self, most_arms: int) -> Pruning:  # type: ignore[override]
        shape = self.theta.shape
        return Pruning(self.switching, pruning_work(*shape, most_arms), ceiling_room(*shape), ceiling_book())

    def actor(self) -> Actor:
        state = self.loop_state(1, 0)
        renew = partial(_renew_ceiling, state, self.n_samples, self._most_arms)
        self.interruptibly(renew) if self.is_slow() else renew()
        return PruningActor(self, state.ceiling)

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        self.loop_state(1, 0).book["measured_at"] = -1
