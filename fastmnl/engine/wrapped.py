"""A user's Python object as a core.

It is handed copies, and the outcomes of the arms that it played: nothing else of a block.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..io.archive import Archive, State
from ..kernels.play.loop import Tape, interpret_loop
from ..kernels.status import CONVERGED
from ..kernels.vector.layout import ArmSets, Floats, Integers, Plays
from ..problem import Problem
from ..user_code.state import has_state, restore_object, state_of_object
from .core import Core
from .feed import Feed
from .learner import Learner, core_of
from .players import has_methods, policy_probabilities, select_leading, select_one

_BLOCK_ROUNDS = 1024


def as_core(learner: Any, problem: Problem) -> Core:
    """The core that plays for any learner, on arms that an environment has checked against `problem`."""
    if isinstance(learner, Learner) and learner.problem.arm_bound >= problem.arm_bound:
        return core_of(learner)
    in_blocks = has_methods(learner, "select_block", "update_block")
    return (_BlockByBlock if in_blocks else _RoundByRound)(learner, problem)


class _RoundByRound(Core):
    """Calls `select` and `update`."""

    draws_per_round = 0
    first_rounds = 256
    updates_every_round = True  # So it is taken, unless the learner tells its `update_rounds`.

    def __init__(self, learner: Any, problem: Problem) -> None:
        super().__init__(type(learner).__name__, problem)
        self.learner, self.arm_scale, self.resumable = learner, 1.0, has_state(learner)
        self.gives_probabilities = has_methods(learner, "probabilities")
        self.loop = interpret_loop(type(self).choose, type(self).learn, _record)

    def loop_state(self, most_arms: int, n_samples: int) -> "_RoundByRound":
        return self

    def play(self, sets: ArmSets, most_arms: int, plays: Plays, first: int, stop: int, feed: Feed) -> int:
        self._starts = sets.starts[: stop + 1].tolist()
        self._rows = sets.features[:, : self._starts[-1]].T.copy()
        self._rows.flags.writeable = False
        self._wanted = self.gives_probabilities and len(plays.probabilities) > 0
        return super().play(sets, most_arms, plays, first, stop, feed)

    def is_slow(self) -> bool:
        return False

    def choose(self, n_samples: int, sets: ArmSets, plays: Plays, t: int, stop: int) -> int:
        start, end = self._starts[t], self._starts[t + 1]
        if self._wanted:
            plays.probabilities[start:end] = policy_probabilities(self.learner, self._rows[start:end])
        plays.chosen[t] = select_one(self.learner, self._rows[start:end])
        return t + 1

    def learn(self, n_samples: int, tape: Tape, first: int, stop: int) -> tuple[int, int]:
        sample = tape.samples[:, first]
        self.learner.update(sample[:-2].copy(), int(sample.item(-2)))
        return first + 1, CONVERGED

    @property
    def update_rounds(self) -> Sequence[int]:
        return getattr(self.learner, "update_rounds", super().update_rounds)

    def estimate(self) -> Floats | None:
        theta = getattr(self.learner, "theta", None)
        return None if theta is None else np.array(theta)

    def state(self) -> State:
        return {**super().state(), **state_of_object(self.learner, "own")}

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        restore_object(self.learner, archive, "own")


def _record(sets: ArmSets, plays: Plays, first: int, stop: int, samples: Floats, offset: int) -> None:
    """The loop's `record`, without a kernel: to enter one would let go of the GIL in every round."""
    lanes: int | Integers
    columns: int | slice
    if stop - first == 1:
        lanes, columns = sets.starts.item(first) + plays.chosen.item(first), offset + first
    else:
        lanes = sets.starts[first:stop] + plays.chosen[first:stop]
        columns = slice(offset + first, offset + stop)
    samples[:-2, columns], samples[-2, columns] = sets.features[:, lanes], plays.outcomes[lanes]


class _BlockByBlock(_RoundByRound):
    """Calls `select_block`, and then `update_block` with the outcomes that have fallen due."""

    fixed_rounds = _BLOCK_ROUNDS

    def play(self, sets: ArmSets, most_arms: int, plays: Plays, first: int, stop: int, feed: Feed) -> int:
        # An offer is rectangular, so it ends where the number of arms changes.
        self._ends: Integers = np.append(np.flatnonzero(np.diff(sets.starts[: stop + 1], 2)) + 1, stop)
        return super().play(sets, most_arms, plays, first, stop, feed)

    def choose(self, n_samples: int, sets: ArmSets, plays: Plays, t: int, stop: int) -> int:
        # Choosing may change the learner, so a round's probabilities must be asked just before.
        end = t + 1 if self._wanted else self._ends.item(self._ends.searchsorted(t, "right"))
        lanes = slice(self._starts[t], self._starts[end])
        offer = self._rows[lanes].reshape(end - t, -1, self.problem.dim)
        if self._wanted:
            plays.probabilities[lanes] = policy_probabilities(self.learner, offer[0])
        answer = select_leading(self.learner, offer)
        plays.chosen[t : t + len(answer)] = answer
        return t + len(answer)

    def learn(self, n_samples: int, tape: Tape, first: int, stop: int) -> tuple[int, int]:
        samples = tape.samples[:, first:stop]
        self.learner.update_block(samples[:-2].T.copy(), samples[-2].astype(np.int64))
        return stop, CONVERGED
