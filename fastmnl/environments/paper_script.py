"""The bandit of the authors' main.py: the paper's, with a given parameter, given rewards or few arm sets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..inputs import _limits
from ..kernels.vector.layout import Floats
from ..kernels.world.truth import Model
from ..problem import Problem
from ..support.streams import Purpose, Stream
from .base import Block, Environment, Instance
from .synthetic import UnitArmsInstance


@dataclass(frozen=True, eq=False)
class ScriptEnv(Environment):
    """With `n_contexts` = n, each round offers one of the arm stream's first n sets, drawn uniformly."""

    name = "paper-script"

    problem: Problem
    theta: Floats
    n_arms: int
    n_contexts: int | None
    arm_seed: int
    reward_seed: int

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "problem": self.problem.describe(), "theta": self.theta.tolist()}

    def _instance(self, seed: int) -> Instance:
        streams = Stream(self.arm_seed), Stream(self.reward_seed)
        fresh = UnitArmsInstance(self.problem, np.array(self.theta, float, order="C"), self.n_arms, *streams)
        return fresh if self.n_contexts is None else _FewSetsInstance(self, fresh, self.n_contexts)


class _FewSetsInstance(Instance):
    def __init__(self, env: ScriptEnv, fresh: Instance, n_contexts: int) -> None:
        super().__init__(env.problem, fresh.theta, env.n_arms, Stream(env.reward_seed))
        needed = 8 * n_contexts * env.n_arms * (env.problem.dim + 2)
        _limits.check_memory(needed, f"{n_contexts:,} arm sets", "lower --num_contexts")
        self._pool = fresh.rounds(n_contexts).arms
        self._picks = Stream(env.arm_seed, Purpose.ARMS)

    def _fill(self, start: int, block: Block, model: Model) -> None:
        uniforms = np.empty(block.count)
        self._picks.fill(start, uniforms)
        rows = self._pool[(uniforms * len(self._pool)).astype(np.int64)].reshape(-1, self._facts.dim)
        block.sets.features[:, : len(rows)] = rows.T
        self._reveal(start, block, model)
