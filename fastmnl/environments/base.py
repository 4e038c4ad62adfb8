"""What all environments share: an instance for each seed, which hands out blocks of rounds."""

import copy
import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..inputs import _checks, _limits
from ..inputs.settings import Settings
from ..io.archive import Archive, State
from ..kernels.calls import DirectCall
from ..kernels.vector.layout import Floats, Integers
from ..kernels.world.truth import Model, reveal
from ..problem import Problem
from ..support.streams import Stream
from .blocks import BLOCK_NUMBERS, Block, Buffers, allocate, keep_for_next_run
from .kappa import kappa_in_ball, kappa_of_arms
from .modifications import Modifications
from .true_model import checked_theta

__all__ = ["BLOCK_NUMBERS", "Block", "Environment", "Instance", "ModifiedEnv", "Rounds"]

_MOST_BLOCK_ROUNDS = 16384
# A user's `probabilities` gets at most this much at a time.
_STRETCH_ROUNDS, _STRETCH_NUMBERS = 256, 240_000

_reveal = DirectCall(reveal)


class Rounds(NamedTuple):
    """Rounds of an environment, with what no learner may see."""

    arms: Floats  # (rounds, N, d)
    means: Floats  # (rounds, N)
    outcomes: Integers  # (rounds, N): what each arm would give


class Instance(ABC):
    """The bandit that one seed of an environment gives."""

    # Any block can be made at any time, so threads can work ahead and a checkpoint needs no state of ours.
    _random_access = True
    # A round depends on the plays before it: blocks are one round long, and each must be observed.
    _adaptive = False
    # A run can go on from `_state`.
    _resumable = True
    _most_rounds: float = _limits.MAX_HORIZON
    # Another true model than the MNL one. It writes over the truth of a block that begins at a given round.
    _other_model: Callable[["Instance", int, Block], None] | None = None
    _own_theta_until: float = math.inf
    _buffers: Buffers | None = None

    def __init__(self, problem: Problem, theta: Floats, n_arms: int, outcomes: Stream) -> None:
        numbers = n_arms * (problem.dim + 2)
        if numbers > BLOCK_NUMBERS:
            _limits.check_memory(32 * numbers, "one round", "use fewer arms or features")
        self._facts = self._told = problem
        self._n_arms, self._outcomes = n_arms, outcomes
        # Each parameter holds from its round to the next one's.
        self._thetas, self._theta_rounds = [theta], [0]
        self._payouts = np.array([0.0, *problem.rewards.tolist()])
        self._rewards = problem.rewards.copy()
        self._block_rounds = min(max(BLOCK_NUMBERS // numbers, 1), _MOST_BLOCK_ROUNDS)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_buffers": None, "_other_model": copy.copy(self._other_model)}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copy shares all that no public member can change, such as a large array of arms."""
        twin = copy.copy(self)
        twin._thetas, twin._payouts = copy.deepcopy((self._thetas, self._payouts))
        return twin

    # Kernels trust the sizes of these four, so none can be replaced without a check.

    @property
    def problem(self) -> Problem:
        """What a learner is told."""
        return self._told

    @property
    def n_arms(self) -> int:
        """The number of arms in a round; where that changes, the most so far."""
        return self._n_arms

    @property
    def payouts(self) -> Floats:
        """The reward really earned for each of the outcomes 0..K."""
        return self._payouts.view()

    @property
    def theta(self) -> Floats:
        """The true parameter, (K, d); where that changes, the first."""
        return self._thetas[0].view()

    @theta.setter
    def theta(self, theta: ArrayLike) -> None:
        self._thetas[0] = checked_theta("theta", theta, self._thetas[0].shape)

    def theta_at(self, t: int) -> Floats:
        """The true parameter in round t = 0, 1, ..."""
        return self._thetas[bisect_right(self._theta_rounds, _checks.whole("t", t, 0)) - 1].view()

    def _change_thetas(self, changes: dict[int, Floats]) -> None:
        """Put these parameters in place of the instance's own, each from its round on, in order."""
        thetas = {0: self._thetas[0], **changes}
        self._thetas, self._theta_rounds = list(thetas.values()), list(thetas)
        self._own_theta_until = min(changes, default=math.inf)

    @property
    def kappa(self) -> float:
        """The largest 1 / lambda_min(diag(z) - z z') over all arms and true parameters.

        z holds an arm's chances of outcomes 1..K. Unknown arms may fill their ball.
        """
        return max(map(self._kappa, self._thetas))

    def _kappa(self, theta: Floats) -> float:
        logits = self._all_logits(theta)
        return kappa_in_ball(theta * self._facts.arm_bound) if logits is None else kappa_of_arms(logits)

    def _all_logits(self, theta: Floats) -> Iterator[Floats] | None:
        """Theta x for every arm that can be offered, in pieces of shape (n, K), if there is such a list."""
        return None

    def _block(self, start: int, count: int) -> Block:
        """Rounds start..start + count, where count is at most `_block_rounds`.

        An instance without random access may stop short.
        """
        block, rounds = self._empty_block(start, count), self._theta_rounds
        number = bisect_right(rounds, start)
        self._fill(start, block, self._model(number - 1))
        while number < len(rounds) and rounds[number] < start + block.count:
            _reveal(self._model(number), block.sets, start, rounds[number] - start, block.count, block.truth)
            number += 1
        if self._other_model:
            self._other_model(self, start, block)
        return block

    def _empty_block(self, start: int, count: int) -> Block:
        """A block whose `starts` alone are right."""
        return Block(count, self._n_arms, *self._room(count, count * self._n_arms)[:2])

    def _room(self, rounds: int, lanes: int) -> Buffers:
        held = self._buffers
        if held is None or not held.holds(rounds, lanes):
            held = self._buffers = allocate(len(self._rewards), self._facts.dim, rounds, self._n_arms, lanes)
        return held

    def _finish(self) -> None:
        """Hear that no block of this instance is in use any more."""
        if self._buffers and self._random_access:
            keep_for_next_run(self._buffers)
        self._buffers = None

    def _model(self, number: int) -> Model:
        z = (self._buffers or self._room(1, 0)).z
        return Model(self._thetas[number], self._rewards, self._outcomes.key, z)

    @abstractmethod
    def _fill(self, start: int, block: Block, model: Model) -> None:
        """Write the arms of a block that begins at round `start`, and their truth under `model`."""

    @staticmethod
    def _reveal(start: int, block: Block, model: Model) -> None:
        _reveal(model, block.sets, start, 0, block.count, block.truth)

    def _stretch(self, t: int) -> tuple[int, Floats]:
        """Some rounds around round t of the last block, the same ones wherever blocks end.

        Returns the first round, and the arms as (n, N, d).
        """
        length = min(max(_STRETCH_NUMBERS // (self._n_arms * self._facts.dim), 1), _STRETCH_ROUNDS)
        first, twin = t - t % length, copy.copy(self)
        block = twin._empty_block(first, int(min(length, self._most_rounds - first)))
        twin._fill(first, block, twin._model(0))
        rows = block.sets.features[:, : block.count * self._n_arms].T
        return first, np.ascontiguousarray(rows).reshape(block.count, self._n_arms, -1)

    def _observe(self, block: Block, chosen: Integers) -> None:  # noqa: B027
        """Hear what was played in the last block. Only an adaptive environment cares."""

    def _state(self) -> State:
        """What the rounds to come depend on, between two blocks."""
        return {}

    def _restore(self, archive: Archive, done: int) -> None:  # noqa: B027
        """Take on the `_state` of an instance that had made `done` rounds."""

    def _check_horizon(self, horizon: int) -> None:
        if horizon > self._most_rounds:
            raise ValueError(f"horizon {horizon:,} is beyond this environment's {self._most_rounds:,} rounds")

    def rounds(self, count: int, start: int = 0) -> Rounds:
        """The `count` rounds from round `start`, as `simulate` meets them."""
        count, start = _checks.whole("count", count), _checks.whole("start", start, 0)
        self._check_horizon(start + count)
        shape, dim = (count, self.n_arms), self.problem.dim
        _limits.check_memory(8 * count * self.n_arms * (dim + 2), f"{count:,} rounds", "ask for fewer")
        rounds = Rounds(np.empty((*shape, dim)), np.empty(shape), np.empty(shape, np.int64))
        for at in range(0, count, self._block_rounds):
            block = self._block(start + at, min(self._block_rounds, count - at))
            sources: list[NDArray[Any]] = [block.sets.features.T, block.truth.means, block.truth.outcomes]
            for target, source in zip(rounds, sources, strict=True):
                part = target[at : at + block.count]
                part[...] = source[: block.count * self.n_arms].reshape(part.shape)
        return rounds


@dataclass(frozen=True, eq=False)
class Environment(Settings, ABC):
    """Immutable settings of a simulated bandit. The `with_` methods make new ones, and combine."""

    # What the features are called, where they came in a frame. Later frames are put in this order.
    _column_names: ClassVar[tuple[str, ...] | None] = None

    def instance(self, seed: int = 0) -> Instance:
        """The bandit that `simulate` plays for this seed."""
        return self._instance(_checks.seed("seed", seed))

    @abstractmethod
    def _instance(self, seed: int) -> Instance: ...

    def _user_code(self) -> tuple[Any, ...]:
        """The user's callables and iterables that the rounds come from."""
        return ()

    def with_changes(self, changes: Mapping[int, ArrayLike]) -> "Environment":
        """Change the true parameter. `changes` maps a round t = 0, 1, ... to the parameter from then on.

        That is a (K, d) matrix, or a number by which to multiply the instance's own.
        """
        return self._modified(changes=changes)

    def with_outcomes(self, probabilities: Callable[..., ArrayLike]) -> "Environment":
        """Draw outcomes from any model, and measure regret on it.

        `probabilities(t, arms)` gets the arms (n, N, d) of rounds t..t + n - 1, and returns the chances of
        outcomes 0..K as (n, N, K + 1). If it has an argument `theta`, that gets the true parameter of those
        rounds. It must keep no state.
        """
        return self._modified(probabilities=probabilities)

    def with_problem(
        self,
        *,
        param_bound: float | None = None,
        arm_bound: float | None = None,
        reward_bound: float | None = None,
        rewards: ArrayLike | None = None,
    ) -> "Environment":
        """Tell learners these facts, true or not. The rounds and the real payouts stay as they are."""
        told = {
            "param_bound": param_bound,
            "arm_bound": arm_bound,
            "reward_bound": reward_bound,
            "rewards": rewards,
        }
        return self._modified(**{f"told_{name}": value for name, value in told.items() if value is not None})

    def _modified(self, **settings: Any) -> "Environment":
        return ModifiedEnv(self, Modifications().extended(settings, self._column_names))


@dataclass(frozen=True, eq=False)
class ModifiedEnv(Environment):
    """What the `with_` methods return. It has its base's attributes too."""

    base: Environment
    modifications: Modifications

    def __post_init__(self) -> None:
        # Norms wait for `instance`, since a `with_problem` that allows them may yet follow.
        self.modifications.apply(self.base.instance())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("base", "modifications"):
            raise AttributeError(name)
        value = getattr(self.base, name)
        return self.modifications.told(value) if name == "problem" else value

    def _modified(self, **settings: Any) -> Environment:
        return ModifiedEnv(self.base, self.modifications.extended(settings, self.base._column_names))

    def describe(self) -> dict[str, Any]:
        return self.base.describe() | self.modifications.describe()

    def _user_code(self) -> tuple[Any, ...]:
        probabilities = self.modifications.probabilities
        return (*self.base._user_code(), *([] if probabilities is None else [probabilities]))

    def _instance(self, seed: int) -> Instance:
        instance = self.base.instance(seed)
        self.modifications.apply(instance)
        self.modifications.check_norms(instance)
        return instance
