"""Uniform play, the yardstick."""

from dataclasses import dataclass

from ..engine.agent import Plan
from ..engine.policy import Policy
from ..kernels.policies.uniform import Blind
from ..problem import Problem


@dataclass(frozen=True)
class Uniform(Policy):
    """Play every offered arm with the same probability, and learn nothing."""

    name = "uniform"

    def _plan(self, problem: Problem, horizon: int | None) -> Plan:
        return Plan(Blind, {}, {})
