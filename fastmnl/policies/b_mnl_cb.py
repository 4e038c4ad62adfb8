"""B-MNL-CB, the batched algorithm. docs/b-mnl-cb.md gives its steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..designs.distributional import expected_phases
from ..designs.goptimal import check_tolerance
from ..engine.policy import Policy
from ..inputs import _checks
from ..inputs._checks import optional
from ..kernels.designs.distributional import DesignRule
from ..problem import Problem, log_kappa, unit_param_bound
from .batched import BatchedCore, BatchRule
from .certified_batches import CertifiedBatches
from .constants import AUTO_BEND, PRESET_RIDGES, advise_on_ridge, check_ridge, log_horizon, ridge_for
from .guarantee import certified_ridge, check_guarantee
from .samples import DEFAULT_BUFFER_SIZE, bytes_per_sample
from .schedule import MOST_BATCHES, check_batch_ends, planned_ends

_PRACTICAL = {
    "self_concordance": False,
    "second_order": False,
    "refit": "incremental",
    "design_sets": 500,
    "max_phases": 8,
}
_PRESETS: dict[str, dict[str, Any]] = {
    "theory": {
        "self_concordance": True,
        "second_order": True,
        "refit": "half",
        "design_sets": None,
        "max_phases": None,
    },
    "practical": _PRACTICAL,
    "auto": {**_PRACTICAL, "refit": "buffered"},
    "certified": {**_PRACTICAL, "refit": "full"},
}
_PRACTICAL_RADIUS = 1.25
# Under "auto", the radius of an estimate from n samples is this times sqrt(ln(n + 3)).
_AUTO_RADIUS = 0.75
# The designs' ridge is 1 / T. This stands for T where nothing tells it.
_USUAL_HORIZON = 10**6


@dataclass(frozen=True)
class BMNLCB(Policy):
    """Eliminate arms and sample the survivors by optimal designs, in a few batches fixed in advance.

    A setting left at None comes from the preset.

    Parameters
    ----------
    preset : "auto" (suits itself to the problem: start here), "practical" or "certified" (it keeps the best
        arm with probability 1 - delta, and refuses settings that would void that), all this project's; or
        "theory" (the appendix).
    n_batches : by default about log2 log2 T.
    regularization : the ridge, lambda; "auto" suits it to `param_bound`.
    radius : the confidence radius, gamma. One that is given does not grow under "auto".
    radius_scale : multiplies the radius, wherever it came from.
    kappa : a bound on 1 / lambda_min(A), used in B; by default derived from `param_bound`.
    self_concordance : divide each sample's information, and each lifted arm's, by B.
    second_order : use the full width(x; 1), not gamma first(x).
    refit : "half" fits the first half of the last batch, and leaves the second to the designs; "full" fits
        all samples so far; "incremental" folds new ones into a quadratic summary of the old;
        "buffered" is full until `buffer_size` samples are held, and then incremental.
    buffer_size : the most samples that an incremental refit holds before it folds them.
    design_sets : the most arm sets of a batch that its designs are learnt from.
    max_phases : the most softmax policies in a design.
    design_tolerance : each G-optimal design has a largest leverage within 1 + this of its rank.
    batch_ends : the numbers of outcomes after which the policy is updated, in place of `n_batches`; with
        "manual", only `learner.refit()` ends a batch.
    design : how a survivor is drawn: "distributional", "g-optimal" or "uniform".
    nested : every past estimate eliminates in turn, so that an arm is dropped for good; else only the latest.
    delta : the failure probability of "certified".
    """

    name = "b-mnl-cb"

    preset: str = "practical"
    n_batches: int | None = None
    regularization: float | str | None = None
    radius: float | None = None
    radius_scale: float = 1.0
    kappa: float | None = None
    self_concordance: bool | None = None
    second_order: bool | None = None
    refit: str | None = None
    buffer_size: int = DEFAULT_BUFFER_SIZE
    design_sets: int | None = None
    max_phases: int | None = None
    design_tolerance: float = 0.01
    batch_ends: Sequence[int] | str | None = None
    design: str = "distributional"
    nested: bool = True
    delta: float = 0.05

    def __post_init__(self) -> None:
        self._check(
            preset=_checks.one_of(*_PRESETS),
            n_batches=optional(_checks.up_to(MOST_BATCHES)),
            regularization=optional(check_ridge),
            radius=optional(_checks.non_negative),
            radius_scale=_checks.non_negative,
            kappa=optional(_checks.above_one),
            self_concordance=optional(_checks.flag),
            second_order=optional(_checks.flag),
            refit=optional(_checks.one_of("half", "full", "incremental", "buffered")),
            buffer_size=_checks.whole,
            design_sets=optional(_checks.whole),
            max_phases=optional(_checks.whole),
            design_tolerance=check_tolerance,
            batch_ends=optional(check_batch_ends),
            design=_checks.one_of("distributional", "g-optimal", "uniform"),
            nested=_checks.flag,
            delta=_checks.fraction,
        )
        if self.preset == "certified":
            check_guarantee(self)
        if self.batch_ends == "manual" and self._setting("refit") == "half":
            raise ValueError('refit="half" splits each batch in advance, so batch_ends cannot be "manual"')
        if self.batch_ends and self.n_batches:
            raise ValueError("n_batches and batch_ends each say when the batches end; give only one of them")
        if self._setting("self_concordance") and self._folds():
            raise ValueError(
                'self_concordance weighs each sample anew at the end of a batch, so it needs refit="half" or '
                f'"full", not "{self._setting("refit")}"'
            )
        for name in ("design_sets", "max_phases"):
            if self.design != "distributional" and getattr(self, name):
                raise ValueError(f'{name} is a setting of design="distributional", not of "{self.design}"')

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "batch_ends": self._listed_ends() or self.batch_ends}

    def _listed_ends(self) -> list[int]:
        return list(self.batch_ends) if isinstance(self.batch_ends, tuple) else []

    def _folds(self) -> bool:
        return self._setting("refit") in ("incremental", "buffered")

    def _setting(self, name: str) -> Any:
        value = getattr(self, name)
        return _PRESETS[self.preset][name] if value is None else value

    def _regularization(self, problem: Problem, horizon: int | None) -> float:
        if given := self.regularization or PRESET_RIDGES.get(self.preset):
            return ridge_for(problem, given)
        if self.preset == "certified":
            return certified_ridge(problem)
        log_term = log_horizon(self._require_horizon(horizon, "this preset's regularization"))
        return problem.n_outcomes * problem.dim * log_term / math.sqrt(unit_param_bound(problem))

    def _radius(self, problem: Problem, horizon: int | None, ridge: float, n_samples: int) -> float:
        if self.radius is not None:
            return self.radius
        if self.preset == "certified":  # Its core multiplies this by the radius that the samples give.
            return 1.0
        if self.preset == "practical":
            return _PRACTICAL_RADIUS
        if self.preset == "auto":
            return _AUTO_RADIUS * math.sqrt(math.log(n_samples + 3))
        bound = unit_param_bound(problem)
        spread = (
            log_horizon(self._require_horizon(horizon, "this preset's radius"))
            + problem.n_outcomes * problem.dim
        )
        return bound * (12 * math.sqrt(spread) + 8 * spread / math.sqrt(ridge) + 2 * math.sqrt(bound * ridge))

    def _updates(self, horizon: int | None) -> list[int]:
        if self.batch_ends is None:
            return planned_ends(self._require_horizon(horizon, "its batches"), self.n_batches)[:-1]
        return [end for end in self._listed_ends() if horizon is None or end < horizon]

    def _core(self, problem: Problem, horizon: int | None, seed: int) -> BatchedCore:
        updates, ridge = self._updates(horizon), self._regularization(problem, horizon)

        def radius(n_samples: int) -> float:
            return self.radius_scale * self._radius(problem, horizon, ridge, n_samples)

        corrected = self._setting("self_concordance") and radius(0) > 0
        rounds = horizon or max(updates, default=_USUAL_HORIZON)
        rule = BatchRule(
            updates=updates,
            horizon=horizon,
            open_ended=(horizon is None or self.batch_ends == "manual") and self._setting("refit") != "half",
            radius=radius,
            nested=self.nested,
            regularization=ridge,
            second_order=self._setting("second_order"),
            bend=AUTO_BEND if self.preset == "auto" and not self._setting("second_order") else 0.0,
            log_kappa=log_kappa(problem, self.kappa) if corrected else None,
            refit=self._setting("refit"),
            buffer_size=self.buffer_size,
            design=self.design,
            design_sets=self._setting("design_sets"),
            design_rule=DesignRule(1 / rounds, self._setting("max_phases") or 0, self.design_tolerance),
        )
        if self.preset == "certified":
            return CertifiedBatches(self.name, problem, rule, self.delta)
        return BatchedCore(self.name, problem, rule)

    def _advise(self, problem: Problem) -> None:
        if self.preset == "practical" and self.regularization is None:
            advise_on_ridge(self, problem)

    def bytes_per_round(self, problem: Problem, n_arms: int) -> int:
        kept = 0 if self._folds() else bytes_per_sample(problem.dim)
        if self.design == "distributional" and self._setting("design_sets") is None:
            kept += _bytes_per_set(problem, n_arms)
        # A batch that ends holds under two thirds of the rounds, and only half of it is kept.
        return -(-kept // 3) if self._setting("refit") == "half" and not self.batch_ends else kept

    def _memory(self, problem: Problem, horizon: int, n_arms: int) -> int:
        size, learns = problem.n_outcomes * problem.dim, self.design == "distributional"
        components = (problem.n_outcomes + 1) * expected_phases(size, self._setting("max_phases")) * learns
        matrices = 8 * size**2 * (3 * components + (self.n_batches or len(self._listed_ends()) or 6))
        sets = (min(horizon, self._setting("design_sets") or 0) * learns + 3) * _bytes_per_set(
            problem, n_arms
        )
        pairs = (
            1200
            * math.comb(max(problem.n_outcomes, problem.dim) + 1, 2)
            * (learns and problem.n_outcomes > 1)
        )
        buffer = min(horizon, self.buffer_size) * bytes_per_sample(problem.dim)
        return (
            super()._memory(problem, horizon, n_arms)
            + matrices
            + sets
            + pairs
            + buffer
            + 8 * components * n_arms
        )


def _bytes_per_set(problem: Problem, n_arms: int) -> int:
    """A set that a design is learnt from: its two copies, its lifts and a few weights, with room to grow."""
    return 16 * n_arms * (2 * problem.dim + problem.n_outcomes + 5)
