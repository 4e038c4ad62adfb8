"""A user's policy that runs inside the compiled loop."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import is_jitted
from numpy.typing import NDArray

from ..io.archive import Archive, State
from ..kernels.play.compiled import Compiled, loop_around
from ..kernels.play.loop import Loop
from ..kernels.vector.layout import ArmSets, Floats, Plays
from ..problem import Problem
from ..user_code.describe import json_value
from .core import Core
from .feed import Feed
from .policy import Policy


@dataclass(frozen=True, eq=False, init=False, repr=False)
class CompiledPolicy(Policy):
    """Your own policy at the speed of a built-in one, with delay, sweeps and checkpoints.

    Parameters
    ----------
    start : `start(problem, horizon, seed, **settings)`, in Python, returns the state: a tuple of arrays,
        which may be named and nested. All that changes must live in those arrays. In a NamedTuple, the field
        `theta` is taken for the estimate.
    choose : a `numba.njit` function `choose(state, arms, u)`. It returns the index of a row of `arms`,
        (N, d). u is the round's own uniform number in [0, 1).
    learn : a `numba.njit` function `learn(state, arm, outcome)`, for a played arm, (d,), and its outcome.
    settings : passed on to `start`, and stored with results.
    """

    name = "compiled"

    functions: tuple[Any, ...]
    settings: dict[str, Any]

    def __init__(self, start: Callable[..., Any], choose: Any, learn: Any, **settings: Any) -> None:
        if not callable(start):
            raise TypeError(f"start must be a function of (problem, horizon, seed), not {start!r}")
        for title, function in (("choose", choose), ("learn", learn)):
            if not is_jitted(function):
                raise TypeError(f"{title} must be a function under @numba.njit, not {function!r}")
        if "name" in settings:
            raise TypeError("a setting cannot be called name; name the policy where you run it")
        vars(self).update(functions=(start, choose, learn), settings=settings)

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value!r}" for name, value in self.settings.items())
        return f"CompiledPolicy({self.functions[1].__name__}{settings})"

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, **{name: json_value(value) for name, value in self.settings.items()}}

    def _user_code(self) -> tuple[Any, ...]:
        return (*self.functions, self.settings)

    def _core(self, problem: Problem, horizon: int | None, seed: int) -> Core:
        start, choose, learn = self.functions
        # A copy, so that runs share nothing even if `start` hands out the same arrays each time.
        own = copy.deepcopy(start(problem, horizon, seed, **self.settings))
        if not isinstance(own, tuple):
            raise TypeError(f"start must return a tuple of arrays, not {type(own).__name__}")
        return _CompiledCore(self, problem, own, choose, learn)


def _arrays(state: Any, place: str = "state") -> Iterator[NDArray[Any]]:
    """The arrays of a user's state. Plain numbers in it cannot change, so `start` brings them back."""
    if isinstance(state, tuple):
        for at, part in enumerate(state):
            yield from _arrays(part, f"{place}[{at}]")
    elif isinstance(state, np.ndarray) and state.dtype.kind in "biuf":
        yield state
    elif not isinstance(state, int | float | np.number | np.bool_):
        kind = f"an array of {state.dtype}" if isinstance(state, np.ndarray) else f"a {type(state).__name__}"
        raise TypeError(f"start must return a tuple of arrays of numbers, but {place} is {kind}")


@lru_cache(maxsize=64)
def _loop(choose: Any, learn: Any, state: Any) -> Loop:
    # Compiled from here, they keep Numba's usual flags. From the loop they would take its, and not allocate.
    answer = _compile(choose, state, types.float64[:, ::1], types.float64)
    _compile(learn, state, types.float64[::1], types.int64)
    if not isinstance(answer, types.Integer):
        raise TypeError(f"choose must return the index of an arm, an integer, but returns {answer}")
    return loop_around(choose, learn)


def _compile(function: Any, *arguments: Any) -> Any:
    """The type that the function returns for these."""
    signature = numba.typeof(function).get_call_type(function.typingctx, arguments, {})
    if signature is None:
        raise TypeError(f"{function.__name__} has a signature that does not take {arguments}")
    return signature.return_type


class _CompiledCore(Core):
    updates_every_round = True
    gives_probabilities = False
    first_rounds = 1024

    def __init__(self, policy: CompiledPolicy, problem: Problem, own: Any, choose: Any, learn: Any) -> None:
        super().__init__(policy.name, problem)
        self.arm_scale, self._settings, self._arrays = 1.0, policy.describe(), list(_arrays(own))
        self._state = Compiled(own, np.zeros((1, problem.dim)), np.zeros(1, np.int64))
        self.loop = _loop(choose, learn, numba.typeof(own))

    def loop_state(self, most_arms: int, n_samples: int) -> Compiled:
        if most_arms > len(self._state.rows):
            self._state = self._state._replace(rows=np.zeros((most_arms, self.problem.dim)))
        return self._state

    def play(self, sets: ArmSets, most_arms: int, plays: Plays, first: int, stop: int, feed: Feed) -> int:
        end = super().play(sets, most_arms, plays, first, stop, feed)
        if end < stop:
            raise ValueError(
                f"in round {self.n_selected:,}, choose returned {self._state.answer[0]}, "
                f"but the arms are 0 to {sets.starts[end + 1] - sets.starts[end] - 1}"
            )
        return end

    def estimate(self) -> Floats | None:
        theta = getattr(self._state.own, "theta", None)
        return None if theta is None else np.array(theta)

    def settings(self) -> dict[str, Any]:
        return copy.deepcopy({name: value for name, value in self._settings.items() if name != "name"})

    def state(self) -> State:
        return {**super().state(), **{f"own.{at}": array for at, array in enumerate(self._arrays)}}

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        for at, array in enumerate(self._arrays):
            stored = archive.numbers(f"own.{at}")  # A user's numbers may well be infinite.
            if (stored.shape, stored.dtype) != (array.shape, array.dtype):
                raise archive.damaged(f"own.{at}")
            if array.flags.writeable:
                array[...] = stored
