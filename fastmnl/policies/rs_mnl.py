"""RS-MNL, the rarely switching algorithm. docs/algorithms.md gives its steps."""

import math
from dataclasses import dataclass
from typing import Any

from ..engine.core import Core
from ..inputs import _checks
from ..inputs._checks import optional
from ..problem import Problem, log_kappa, unit_param_bound
from .certified import CertifiedCore
from .constants import (
    AUTO_BEND,
    PRESET_RIDGES,
    advise_on_ridge,
    check_ridge,
    log_horizon,
    ridge_for,
    sample_factor,
)
from .guarantee import certified_ridge, check_guarantee
from .live import live_core
from .optimistic import OptimisticCore
from .pruning import PRUNING_SIZE, PruningCore
from .samples import DEFAULT_BUFFER_SIZE, bytes_per_sample
from .switching import SwitchingRule
from .updating import UpdatingPolicy

_PRESETS: dict[str, dict[str, Any]] = {
    "theory": {"self_concordance": True, "second_order": True, "frozen": False, "refit": "full"},
    "paper": {"self_concordance": False, "second_order": True, "frozen": False, "refit": "full"},
    "practical": {"self_concordance": False, "second_order": False, "frozen": True, "refit": "incremental"},
    "auto": {"self_concordance": False, "second_order": False, "frozen": True, "refit": "buffered"},
    "certified": {"self_concordance": False, "second_order": False, "frozen": True, "refit": "full"},
}
_SWITCH_FACTOR = 2.0
# Under "auto", the radius after n samples is this times sqrt(ln(3 + n / 8Kd)),
_AUTO_RADIUS = math.sqrt(2.0)
# and ln det H grows by at least 1 for this many parameters between two switches.
_AUTO_PARAMETERS = 15


@dataclass(frozen=True)
class RSMNL(UpdatingPolicy):
    """Play optimistically, and refit only when det H has grown by `switch_factor`.

    A setting left at None comes from the preset.

    Parameters
    ----------
    preset : "auto" (suits itself to the problem: start here), "practical" or "certified" (its intervals hold
        with probability 1 - delta, and it refuses settings that would void that), all this project's;
        "paper" (the authors' experiments) or "theory" (the appendix).
    regularization : the ridge, lambda; "auto" suits it to `param_bound`.
    radius : the confidence radius, gamma. One that is given does not grow under "auto".
    radius_scale : multiplies the radius, wherever it came from. For "theory" it is the unstated constant C.
    switch_factor : the growth of det H that causes a switch.
    delta : the failure probability of "certified", and in the formulas of "paper" and "theory".
    kappa : a bound on 1 / lambda_min(A), used in B; by default derived from `param_bound`.
    self_concordance : divide each sample's information by B.
    second_order : use the full width(x; switch_factor), not gamma first(x).
    frozen : score with the H of the last switch, not the current one.
    refit : "full" fits all samples again; "incremental" folds new ones into a quadratic summary of the old;
        "buffered" is full until `buffer_size` samples are held, and then incremental.
    buffer_size : the most samples that an incremental refit holds before it folds them.
    update_every : update after exactly this many outcomes, and each time as many more; "manual" for never.
    max_updates : spread at most this many updates over the horizon.
    half_life : an outcome counts half as much once this many more have arrived.
    epsilon : the chance of playing a uniformly drawn arm, which lets the log score other policies.
    """

    name = "rs-mnl"

    preset: str = "practical"
    regularization: float | str | None = None
    radius: float | None = None
    radius_scale: float = 1.0
    switch_factor: float | None = None
    delta: float = 0.05
    kappa: float | None = None
    self_concordance: bool | None = None
    second_order: bool | None = None
    frozen: bool | None = None
    refit: str | None = None
    buffer_size: int = DEFAULT_BUFFER_SIZE

    def __post_init__(self) -> None:
        self._check(
            preset=_checks.one_of(*_PRESETS),
            regularization=optional(check_ridge),
            radius=optional(_checks.non_negative),
            radius_scale=_checks.non_negative,
            switch_factor=optional(_checks.switch_factor),
            delta=_checks.fraction,
            kappa=optional(_checks.above_one),
            self_concordance=optional(_checks.flag),
            second_order=optional(_checks.flag),
            frozen=optional(_checks.flag),
            refit=optional(_checks.one_of("full", "incremental", "buffered")),
            buffer_size=_checks.whole,
        )
        self._check_updating(self.switch_factor)
        if self.preset == "certified":
            check_guarantee(self)
        if self.half_life and self._setting("self_concordance"):
            raise ValueError("half_life and self_concordance each weigh the samples; give only one of them")
        if self.switch_factor is None and self.preset != "auto" and not self._is_scheduled():
            object.__setattr__(self, "switch_factor", _SWITCH_FACTOR)

    def _setting(self, name: str) -> Any:
        value = getattr(self, name)
        return _PRESETS[self.preset][name] if value is None else value

    def _regularization(self, problem: Problem, horizon: int | None) -> float:
        if given := self.regularization or PRESET_RIDGES.get(self.preset):
            return ridge_for(problem, given)
        if self.preset == "certified":
            return certified_ridge(problem)
        log_term = log_horizon(self._require_horizon(horizon, "this preset's regularization"))
        if self.preset == "theory":
            log_term -= math.log(self.delta)
        return problem.n_outcomes * problem.dim * log_term / math.sqrt(unit_param_bound(problem))

    def _radius(self, problem: Problem, horizon: int | None) -> float:
        if self.radius is not None:
            return self.radius
        if self.preset == "certified":  # Its core multiplies this by the radius that the samples give.
            return 1.0
        if self.preset in ("practical", "auto"):
            return 2.0 if self.preset == "practical" else _AUTO_RADIUS
        log_term = log_horizon(self._require_horizon(horizon, "this preset's radius")) - math.log(self.delta)
        bound = unit_param_bound(problem)
        factor = bound**1.25 if self.preset == "theory" else problem.reward_bound * bound
        return factor * math.sqrt(problem.n_outcomes * problem.dim * log_term)

    def _log_factor(self, problem: Problem) -> float:
        if self.switch_factor is None and not self._is_scheduled():
            return max(math.log(_SWITCH_FACTOR), problem.n_outcomes * problem.dim / _AUTO_PARAMETERS)
        return math.log(self.switch_factor or _SWITCH_FACTOR)

    def _core(self, problem: Problem, horizon: int | None, seed: int) -> Core:
        radius = self.radius_scale * self._radius(problem, horizon)
        corrected = self._setting("self_concordance") and radius > 0
        rule = SwitchingRule(
            regularization=self._regularization(problem, horizon),
            radius=radius,
            log_factor=self._log_factor(problem),
            schedule=self._schedule(problem, horizon),
            refit=self._setting("refit"),
            buffer_size=self.buffer_size,
            half_life=self.half_life,
            epsilon=self.epsilon,
            sample_factor=sample_factor(problem, self.switch_factor)
            if self.preset in ("auto", "certified")
            else math.inf,
            growing=self.preset == "auto" and self.radius is None,
            bend=AUTO_BEND if self.preset == "auto" and not self._setting("second_order") else 0.0,
            second_order=self._setting("second_order"),
            log_kappa=log_kappa(problem, self.kappa) if corrected else None,
        )
        if self.preset == "certified":
            return CertifiedCore(self.name, problem, horizon, rule, self.delta)
        frozen = PruningCore if problem.n_outcomes * problem.dim >= PRUNING_SIZE else OptimisticCore
        return (frozen if self._setting("frozen") else live_core)(self.name, problem, horizon, rule)

    def _advise(self, problem: Problem) -> None:
        if self.preset == "practical" and self.regularization is None:
            advise_on_ridge(self, problem)

    def bytes_per_round(self, problem: Problem, n_arms: int) -> int:
        return bytes_per_sample(problem.dim) if self._setting("refit") == "full" else 0

    def _memory(self, problem: Problem, horizon: int, n_arms: int) -> int:
        buffer = min(horizon, self.buffer_size) * bytes_per_sample(problem.dim)
        return super()._memory(problem, horizon, n_arms) + buffer
