"""Uniform play, the yardstick."""

from dataclasses import dataclass

from ..engine.core import Actor, Core
from ..engine.policy import Policy
from ..engine.shortcut import RowCore, RowPlayer
from ..inputs._limits import MAX_HORIZON
from ..kernels.policies.uniform import choose_uniformly, play_uniformly
from ..kernels.vector.layout import ArmSets, Plays
from ..kernels.world.catalog import Catalog, Offers
from ..problem import Problem


@dataclass(frozen=True)
class Uniform(Policy):
    """Play every offered arm with the same probability, and learn nothing."""

    name = "uniform"

    def _core(self, problem: Problem, horizon: int | None, seed: int) -> Core:
        return _UniformCore(self.name, problem)


class _UniformCore(RowCore):
    loop = play_uniformly

    def loop_state(self, most_arms: int, n_samples: int) -> None:
        return None

    def lasts(self) -> int:
        return MAX_HORIZON

    def actor(self) -> Actor:
        return _UniformActor()

    def row_player(self, catalog: Catalog, n_drawn: int) -> RowPlayer:
        return _UniformPlayer()


class _UniformPlayer(RowPlayer):
    def renew(self) -> None:
        pass

    def choose(self, offers: Offers, sets: ArmSets, plays: Plays) -> int:
        choose_uniformly(sets, plays, 0, len(plays.chosen))
        return len(plays.chosen)


class _UniformActor(Actor):
    def workspace(self, most_arms: int) -> None:
        return None

    def choose(self, sets: ArmSets, plays: Plays, first: int, stop: int, work: None) -> None:
        choose_uniformly(sets, plays, first, stop)
