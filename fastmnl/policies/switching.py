"""Rare policy updates: refit when det H has grown by a factor, or on a schedule."""

import math
from functools import partial
from typing import Any, NamedTuple

from ..engine.core import Share, check_status
from ..engine.feed import Feed
from ..io.archive import Archive, State, nested
from ..kernels.calls import DirectCall
from ..kernels.model.information import sample_work
from ..kernels.model.likelihood import sums_matrices
from ..kernels.model.nearby import growth_in_span, refit_nearby
from ..kernels.model.ridge import NO_LIMIT
from ..kernels.model.widths import Estimate, width_work
from ..kernels.policies.frozen import learn_frozen
from ..kernels.policies.switching import Switching, lasts, switch, switching_book
from ..kernels.status import UPDATED
from ..kernels.vector.layout import ArmSets, Plays, square_matrix, unpadded
from ..problem import Problem, unit_param_bound
from .constants import THRESHOLD_SLACK, width_scales
from .estimates import EstimateCore
from .samples import RidgeFit
from .updating import Schedule

_learn_frozen, _switch, _lasts = map(DirectCall, (learn_frozen, switch, lasts))
_growth_in_span, _refit_nearby = DirectCall(growth_in_span), DirectCall(refit_nearby)
_NO_TAPE = Feed(0).tape
# A refit of this many samples times (Kd)^2 takes about a second.
_SLOW_REFIT = 3e9
# From this many parameters on, a switch of a few samples is cheaper without a factorisation.
NEARBY_SIZE = 32


class SwitchingRule(NamedTuple):
    regularization: float
    radius: float
    log_factor: float  # of the growth of det H between two switches
    schedule: Schedule | None  # in place of that test
    refit: str
    buffer_size: int
    half_life: float | None = None
    epsilon: float = 0.0
    sample_factor: float = math.inf  # of the growth of the samples that also causes a switch
    growing: bool = False  # after n samples the radius is sqrt(ln(3 + n / 8Kd)) times as large
    bend: float = 0.0  # see Estimate
    second_order: bool = False
    log_kappa: float | None = None  # in B; None for B = 1


class SwitchingCore(EstimateCore):
    """Learns for a subclass that chooses. That gives `loop`, and its state by `_with_work`."""

    frozen = True  # the policy changes only at a switch

    def __init__(self, name: str, problem: Problem, horizon: int | None, rule: SwitchingRule) -> None:
        super().__init__(name, problem, rule.regularization)
        (n_outcomes, dim), size, ridge = self.theta.shape, self.theta.size, rule.regularization
        corrected, schedule = rule.log_kappa is not None, rule.schedule or Schedule()
        self.rule, self.epsilon, self.updates_every_round = rule, rule.epsilon, schedule.every == 1
        self.fit = RidgeFit(problem, ridge, horizon, rule.refit, rule.buffer_size, corrected, rule.half_life)
        log_factor = rule.log_factor * (1 - THRESHOLD_SLACK)
        self.book = switching_book(
            scheduled=rule.schedule is not None,
            every=schedule.every,
            only_adds=rule.refit == "incremental" and not rule.half_life,
            log_factor=log_factor,
            sample_factor=rule.sample_factor,
            allowance=log_factor,
            threshold=size * math.log(ridge) + log_factor,
            bend=rule.bend,
            cap=2 * unit_param_bound(problem),
        )
        self._set_radius(rule.radius, rule.growing, math.sqrt(math.log(3)) if rule.growing else 1.0)
        self.switching = Switching(
            self.book, self.theta, self.root, self.rewards, self.fit.ridge, schedule.times,
            square_matrix(size, ridge), sums_matrices(1, size)[0],
            square_matrix(dim if corrected else 0, ridge**-0.5), sample_work(n_outcomes, dim),
            width_work(n_outcomes, dim),
        )  # fmt: skip
        if self.frozen:
            self.book["learn_address"] = _learn_frozen.address(self.switching, 0, _NO_TAPE, 0, 0)
        if self.frozen and self.book["only_adds"] and not corrected and size >= NEARBY_SIZE:
            arguments = self.fit.ridge, self.root, self.switching.update_work
            self.book["growth_address"] = _growth_in_span.address(*arguments)
            self.book["nearby_address"] = _refit_nearby.address(*arguments)
        if schedule.every < size:  # Each refit may go through all samples.
            self.first_rounds = 256
        self._most_arms, self._room_until, self._state = 0, -1, None
        slow = _SLOW_REFIT / size**2
        bounded = rule.refit != "full" and rule.buffer_size <= slow
        self._slow_after = -1 if super().is_slow() else NO_LIMIT if bounded else slow

    def _set_radius(self, radius: float, growing: bool, growth: float) -> None:
        book, rule, self._radius = self.book, self.rule, radius
        factor = math.exp(min(rule.log_factor, 27.0))
        book["first_scale"], book["second_scale"] = width_scales(
            self.problem, radius, rule.second_order, factor
        )
        book["growing"], book["growth"] = growing, growth
        if rule.log_kappa is not None:
            book["log_scale"] = math.log(2 * radius) + rule.log_kappa / 2 if radius else -math.inf

    def _with_work(self, most_arms: int) -> Any:
        """A NamedTuple of `switching`, under that name, and scratch space."""
        raise NotImplementedError

    def loop_state(self, most_arms: int, n_samples: int) -> Any:
        if most_arms <= self._most_arms and self.n_samples + n_samples <= self._room_until:
            return self._state
        if most_arms > self._most_arms:
            self._most_arms, self._state = most_arms, self._with_work(most_arms)
        self.fit.reserve(n_samples)
        self._room_until = self.n_samples + self.fit.samples.room
        if self.switching.ridge is not self.fit.ridge:
            self.switching = self.switching._replace(ridge=self.fit.ridge)
            self._state = self._state._replace(switching=self.switching)  # type: ignore[attr-defined]
        return self._state

    def play(self, sets: ArmSets, most_arms: int, plays: Plays, first: int, stop: int, feed: Feed) -> int:
        try:
            return super().play(sets, most_arms, plays, first, stop, feed)
        finally:
            self.fit.check_threads()

    def is_slow(self) -> bool:
        return self.n_samples > self._slow_after

    def lasts(self) -> int:
        return _lasts(self.switching, self.n_samples) if self.frozen else 0

    def use_threads(self, share: Share | None) -> None:
        self.fit.use_threads(share)

    def scales(self) -> tuple[float, float]:
        book = self.book
        return book.first_scale * book.growth, book.second_scale * book.growth * book.growth

    def acting(self) -> Estimate:
        return super().acting()._replace(bend=self.rule.bend)

    def refit(self, radius: float | None) -> None:
        self.loop_state(1, 0)
        update = partial(self._refit, radius)
        self.interruptibly(update) if self.is_slow() else update()

    def _refit(self, radius: float | None) -> None:
        status = _switch(self.switching, self.n_samples)
        if status & UPDATED:
            self.note_updates([self.n_samples])
            if radius is not None:
                self._set_radius(radius, False, 1.0)
        check_status(status)

    def settings(self) -> dict[str, Any]:
        rule, schedule = self.rule, self.rule.schedule
        every = None if schedule is None or schedule.every == NO_LIMIT else schedule.every
        return {
            **super().settings(),
            "radius": self._radius * float(self.book["growth"]),
            "switch_factor": None if schedule else math.exp(min(rule.log_factor, 700.0)),
            "update_every": every,
            "update_times": schedule.times.tolist() if schedule and not every else None,
            "second_order": rule.second_order,
            "bend": rule.bend,
            "frozen": self.frozen,
            "log_kappa": rule.log_kappa,
            "refit": rule.refit,
            "buffer_size": None if rule.refit == "full" else rule.buffer_size,
            "half_life": rule.half_life,
            "epsilon": rule.epsilon,
        }

    def state(self) -> State:
        book, switching = self.book, self.switching
        state = {**super().state(), **nested("fit", self.fit.state()), "radius": self._radius}
        state |= {"radius_grows": int(book["growing"]), "radius_growth": book["growth"]}
        if self.rule.log_kappa is not None:
            state["arm_inverse_root"] = unpadded(switching.arm_root)
        if self.rule.schedule:
            return state
        if not self.frozen:
            return state | {"allowance": [book["allowance"]]}
        test = {"n_tested": book["n_tested"], "threshold": book["threshold"]}
        return state | test | {"tested_information": unpadded(switching.tested)}

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        book, switching = self.book, self.switching
        self.fit.restore(archive.part("fit"))
        self._room_until = -1
        if archive.header["format_version"] > 1:
            if (radius := archive.number("radius")) < 0 or radius > 1e100:
                raise archive.damaged("radius")
            self._set_radius(radius, bool(archive.count("radius_grows", 1)), archive.number("radius_growth"))
        if self.rule.log_kappa is not None:
            archive.fill("arm_inverse_root", unpadded(switching.arm_root))
        book["reach"], book["crossing"], switching.pending[:] = math.inf, NO_LIMIT, 0.0
        book["switched_at"] = min(max(self.update_rounds[-1:], default=0), self.n_samples)
        if self.rule.schedule:
            return
        if not self.frozen:
            book["allowance"] = archive.array("allowance", 1)[0]
            return
        archive.fill("tested_information", unpadded(switching.tested))
        book["n_tested"] = book["n_summed"] = archive.count("n_tested", self.fit.samples.count)
        # With no allowance, the next sample brings an exact test, which also sums the stored ones again.
        book["threshold"], book["allowance"] = archive.number("threshold"), 0.0
