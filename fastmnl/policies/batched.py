"""The core of B-MNL-CB. kernels.policies.b_mnl_cb does its work."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..analysis.result import Batch
from ..designs.distributional import expected_phases
from ..engine.core import Actor, Share, check_status
from ..engine.feed import Feed
from ..engine.shortlisting import Shortlisting
from ..errors import PrecisionError
from ..inputs._limits import MAX_HORIZON
from ..io.archive import Archive, State, nested
from ..kernels.calls import DirectCall
from ..kernels.designs.distributional import DesignRule
from ..kernels.designs.lifting import Correction
from ..kernels.model.confidence import SetWork
from ..kernels.model.widths import Estimate
from ..kernels.play.shortlists import Bounds
from ..kernels.policies.b_mnl_cb import (
    END,
    FIRST_SET,
    SELECTIONS,
    SETS_END,
    SURVIVORS,
    Batched,
    end_batch,
    note_choices,
    play_batched,
)
from ..kernels.policies.elimination import Estimates, estimates_book
from ..kernels.policies.survivors import BatchPolicy, SurvivorWork
from ..kernels.status import UPDATED
from ..kernels.vector.layout import (
    ArmSets,
    Book,
    Floats,
    Integers,
    Plays,
    square_matrix,
    stacked_squares,
    unpadded,
)
from ..problem import Problem, unit_param_bound
from .batch_memory import BatchMemory, choose_now, survivor_work
from .catalog_bounds import catalog_scores
from .constants import width_scales
from .estimates import EstimateCore
from .mixture import copy_mixture, first_mixture, mixture_state, restore_mixture, restore_sets, sets_state
from .samples import RidgeFit
from .schedule import batch_plan

_note_choices, _end_batch = DirectCall(note_choices), DirectCall(end_batch)
# Multiplications, in a refit or in designs, that take about a fifth of a second,
_SLOW_WORK = 4e9
# and arms times (Kd)^2 for which a single G-optimal design can.
_SLOW_SET = 3e7
_LARGEST_RADIUS = 1e150


class BatchRule(NamedTuple):
    updates: list[int]  # the planned ones, as numbers of samples
    horizon: int | None
    open_ended: bool  # a refit may end the last batch
    radius: Callable[[int], float]  # of an estimate from that many samples
    nested: bool
    regularization: float
    second_order: bool
    bend: float  # see Estimate
    log_kappa: float | None  # in B; None for B = 1
    refit: str
    buffer_size: int
    design: str
    design_sets: int | None
    design_rule: DesignRule


class BatchActor(Actor):
    def __init__(self, policy: BatchPolicy) -> None:
        # Estimates are only added to, but the next batch's mixture is written over this one.
        estimates, mixture = policy.estimates, copy_mixture(policy.mixture, 0)
        book = type(estimates.book).from_buffer_copy(estimates.book)
        mixture = mixture._replace(theta=mixture.theta.copy(), correction=copy.deepcopy(mixture.correction))
        self._policy = BatchPolicy(estimates._replace(book=book), mixture)

    def workspace(self, most_arms: int) -> SurvivorWork:
        return survivor_work(self._policy, most_arms)

    def choose(self, sets: ArmSets, plays: Plays, first: int, stop: int, work: Any) -> int:
        return choose_now(self._policy, work, sets, plays, first, stop)


class BatchedCore(EstimateCore, Shortlisting):
    loop = play_batched
    draws_per_round = 2
    shown = ("batch_ends", "mean_survivors")

    def __init__(self, name: str, problem: Problem, rule: BatchRule) -> None:
        super().__init__(name, problem, rule.regularization)
        self._rule, self._slow = rule, False
        self._given_radius: float | None = None
        halves, corrected = rule.refit == "half", rule.log_kappa is not None
        refit, fitted = "full" if halves else rule.refit, max(rule.updates, default=0)
        self._fit = RidgeFit(problem, rule.regularization, fitted, refit, rule.buffer_size, corrected)
        certifying = self._set_work()
        book = estimates_book(nested=rule.nested, bend=rule.bend, certified=certifying is not None)
        self._lay_out(rule.updates, book)
        correction = Correction(
            square_matrix(problem.dim * corrected), np.zeros(1), 2 * unit_param_bound(problem)
        )
        _, max_phases, tolerance = rule.design_rule
        room = expected_phases(self.theta.size, max_phases) if rule.design == "distributional" else 0
        mixture = first_mixture(self.theta, correction, tolerance, rule.design == "uniform", room)
        policy = BatchPolicy(self._estimates, mixture)
        self._memory = BatchMemory(
            self._plan, policy, self.root, self._fit.ridge, rule.design_rule, halves, certifying
        )

    def _set_work(self) -> SetWork | None:
        """With this, each estimate is that of a certified confidence set."""
        return None

    def _lay_out(self, updates: list[int], book: Book) -> None:
        """Make a blank plan and estimates. `_scales` has a row for the start, and then the estimates'."""
        rule, given, self._updates = self._rule, self._given_radius, updates
        n_sets = (rule.design_sets or MAX_HORIZON) if rule.design == "distributional" else 0
        self._plan = batch_plan(updates, rule.refit == "half", n_sets, rule.open_ended)
        radii = (rule.radius(count) if given is None else given for count in [0, *updates])
        self._scales = np.array([self._scales_for(radius) for radius in radii])
        thetas, roots = (
            np.zeros((len(updates), *self.theta.shape)),
            stacked_squares(len(updates), self.theta.size),
        )
        self._estimates = Estimates(book, thetas, roots, self._scales[1:], self.rewards)

    def _scales_for(self, radius: float) -> tuple[float, float, float]:
        log_scale = math.log(radius) + (self._rule.log_kappa or 0.0) / 2 if radius else -math.inf
        return *width_scales(self.problem, radius, self._rule.second_order), log_scale

    def _replan(self, updates: list[int]) -> None:
        """Change when the open batch and the later ones end."""
        batch, plan, scales, old = self._batch, self._plan, self._scales, self._estimates
        self._lay_out(updates, old.book)
        self._plan[: batch + 1, SELECTIONS:], self._scales[: batch + 1] = (
            plan[: batch + 1, SELECTIONS:],
            scales[: batch + 1],
        )
        self._estimates.thetas[:batch], self._estimates.roots[:batch] = old.thetas[:batch], old.roots[:batch]
        self._memory.set_plan(self._plan, self._estimates)

    @property
    def batch_ends(self) -> list[int]:
        """The number of outcomes at which each batch ends. If there is a horizon, that is among them."""
        return sorted([*self._updates, self._rule.horizon]) if self._rule.horizon else list(self._updates)

    @property
    def mean_survivors(self) -> list[float]:
        """For each batch begun, the mean number of arms that elimination left in a round; 0 with no round."""
        begun = self._plan[: self._batch + 1]
        return (begun[:, SURVIVORS] / np.maximum(begun[:, SELECTIONS], 1)).tolist()

    @property
    def _batch(self) -> int:
        return int(self._estimates.book["count"])

    def _is_learning(self) -> bool:
        return self._rule.open_ended or self._batch < len(self._updates)

    def scales(self) -> tuple[float, float]:
        return self._scales.item(self._batch, 0), self._scales.item(self._batch, 1)

    def acting(self) -> Estimate:
        return super().acting()._replace(bend=self._rule.bend)

    def loop_state(self, most_arms: int, n_samples: int) -> Batched:
        memory, learning = self._memory, self._is_learning()
        memory.reserve_arms(most_arms)
        if learning:
            self._fit.reserve(n_samples)
            if memory.state.ridge is not self._fit.ridge:
                memory.state = memory.state._replace(ridge=self._fit.ridge)
            memory.reserve_sets(n_samples, most_arms)
        self._slow = self._is_large() and (
            n_samples > 1 or self.lasts() == 1 or bool(memory.unlearnt_designs())
        )
        self._slow |= most_arms * self.theta.size * min(self.theta.size, most_arms) > _SLOW_SET
        return memory.state

    def _is_large(self) -> bool:
        memory, size = self._memory, self.theta.size
        # A phase's factorisations cost about as much as 10 Kd vectors.
        lifted = (
            (memory.lane_room + 10 * size) * len(self.theta) * memory.state.policy.mixture.shares.shape[1]
        )
        return (lifted + 8 * self._fit.samples.store.matrix.shape[1]) * size**2 > _SLOW_WORK

    def is_slow(self) -> bool:
        return self._slow or super().is_slow()

    def play(self, sets: ArmSets, most_arms: int, plays: Plays, first: int, stop: int, feed: Feed) -> int:
        if self.lasts() <= 0:  # The batch has run out, and its fit failed.
            raise PrecisionError
        before, book = self.n_updates, self._memory.book
        try:
            end = super().play(sets, most_arms, plays, first, stop, feed)
        finally:
            self._fit.check_threads()
        if fault := book["fault"]:
            book["fault"] = 0
            self._memory.mend(fault)
        if stop == 0 and self.n_updates > before:  # After `update`, no `select` should have to wait.
            self._finish_designs()
        return end

    def refit(self, radius: float | None) -> None:
        if self._rule.refit == "half":
            raise ValueError(
                'refit() cannot end a batch early under refit="half", which splits it in advance'
            )
        if not self._is_learning():
            raise ValueError(
                "refit() needs the outcomes of the open batch, and the last batch before a horizon keeps "
                'none; use batch_ends="manual", or give batch_ends and start the learner without a horizon'
            )
        _end_batch.address(self.loop_state(1, 0))  # Compile on this thread, where Ctrl-C can stop it.
        self.interruptibly(partial(self._refit, radius))
        self._finish_designs()

    def _refit(self, radius: float | None) -> None:
        updates, given = self._updates, self._given_radius
        self._given_radius = given if radius is None else radius
        self._replan(sorted([*updates, self.n_samples]))
        status = _end_batch(self._memory.state)
        if status & UPDATED:
            self.note_updates([self.n_samples])
        else:
            self._given_radius = given
            self._replan(updates)
        check_status(status)

    def _finish_designs(self) -> None:
        if self._memory.unlearnt_designs():
            finish = self._memory.finish_designs
            self.interruptibly(finish) if self._is_large() or self.is_slow() else finish()

    def use_threads(self, share: Share | None) -> None:
        self._fit.use_threads(share)

    def lasts(self) -> int:
        return min(self._plan.item(self._batch, END) - self.n_samples, MAX_HORIZON)

    def actor(self) -> Actor:
        self._finish_designs()
        return BatchActor(self._memory.state.policy)

    def adopt(self, sets: ArmSets, count: int, note: int) -> None:
        state = self.loop_state(int(np.diff(sets.starts[: count + 1]).max()), count)
        _note_choices(state.book, self._plan[self._batch], state.seen, sets, 0, count, note)

    def n_stages(self) -> int:
        return self._batch if self._rule.nested else min(self._batch, 1)

    def likely_life(self) -> int:
        return min(self.lasts(), (self._rule.horizon or MAX_HORIZON) - self.n_samples)

    def rounds_without_sets(self) -> int:
        _, _, first_set, sets_end, selections, _ = self._plan[self._batch].tolist()
        keeps_more = max(selections, first_set) < sets_end
        return min(self.lasts(), max(first_set - selections, 0)) if keeps_more else self.lasts()

    def catalog_bounds(self, users: Floats, items: Floats) -> Bounds:
        _, thetas, roots, scales, rewards = self._estimates
        stages, bend = range(self._batch - self.n_stages(), self._batch), self._rule.bend
        firsts, seconds, _ = scales.T.tolist()
        estimates = (Estimate(thetas[at], roots[at], rewards, firsts[at], seconds[at], bend) for at in stages)
        lows, highs, slacks = zip(
            *(self._catalog_intervals(each, users, items) for each in estimates), strict=True
        )
        return Bounds(np.array(lows), np.array(highs), max(slacks))

    def _catalog_intervals(
        self, estimate: Estimate, users: Floats, items: Floats
    ) -> tuple[Floats, Floats, float]:
        means, widths, slack = catalog_scores(estimate, users, items)
        return means - widths, means + widths, slack

    def adopt_shortlisted(self, count: int, n_settled: int, note: int | None) -> None:
        self._plan[self._batch, SELECTIONS:] += count, n_settled + (note or 0)

    def milestones(self) -> list[int]:
        return self.batch_ends

    def report(self, rounds: Integers, regrets: Floats) -> dict[str, Any]:
        lengths, costs = np.diff(rounds, prepend=0).tolist(), np.diff(regrets, prepend=0.0).tolist()
        return {"batches": tuple(map(Batch, lengths, costs, self.mean_survivors))}

    def settings(self) -> dict[str, Any]:
        rule, learns = self._rule, self._rule.design == "distributional"
        return {
            **super().settings(),
            "radius": self.scales()[0],
            "nested": rule.nested,
            "batch_ends": self.batch_ends,
            "second_order": rule.second_order,
            "bend": rule.bend,
            "log_kappa": rule.log_kappa,
            "refit": rule.refit,
            "buffer_size": None if rule.refit in ("half", "full") else rule.buffer_size,
            "design": rule.design,
            "design_sets": rule.design_sets if learns else None,
            "max_phases": rule.design_rule.max_phases or None if learns else None,
            "design_tolerance": None if rule.design == "uniform" else rule.design_rule.tolerance,
        }

    def state(self) -> State:
        self._finish_designs()
        state, batch = self._memory.state, self._batch
        return {
            **super().state(),
            **nested("fit", self._fit.state()),
            **nested("mixture", mixture_state(state.policy.mixture)),
            **nested("seen", sets_state(state.seen, int(state.book["n_seen"]))),
            "batch_thetas": self._estimates.thetas[:batch],
            "batch_inverse_roots": unpadded(self._estimates.roots[:batch]),
            "radii": self._scales[: batch + 1, 0],
            "given_radius": np.array([] if self._given_radius is None else [self._given_radius]),
            "selections": self._plan[:, SELECTIONS],
            "survivors": self._plan[:, SURVIVORS],
        }

    def restore(self, archive: Archive) -> None:
        super().restore(archive)
        self._restore_plan(archive)
        memory, plan, batch = self._memory, self._plan, self._batch
        self._fit.restore(archive.part("fit"))
        archive.fill("batch_thetas", self._estimates.thetas[:batch])
        archive.fill("batch_inverse_roots", unpadded(self._estimates.roots[:batch]))
        archive.fill("selections", plan[:, SELECTIONS])
        archive.fill("survivors", plan[:, SURVIVORS])
        if (plan[:, SELECTIONS] < 0).any() or (plan[:, SELECTIONS] > 2**61).any():
            raise archive.damaged("selections")
        memory.set_mixture(restore_mixture(archive.part("mixture"), memory.state.policy.mixture))
        n_seen = max(min(plan[batch, SELECTIONS], plan[batch, SETS_END]) - plan[batch, FIRST_SET], 0)
        memory.set_seen(restore_sets(archive.part("seen"), self.problem.dim, int(n_seen)))

    def _restore_plan(self, archive: Archive) -> None:
        rule, past = self._rule, list(self.update_rounds)
        updates = past + [end for end in rule.updates if end > self.n_samples]
        # Refits may have split the planned batches, but no batch may have grown.
        split = set(rule.updates) <= set(updates) and updates == sorted(updates) and rule.refit != "half"
        latest = self.n_samples if rule.open_ended else min(self.n_samples, max(rule.updates, default=0))
        if not (split or updates == rule.updates) or not all(0 <= end <= latest for end in past):
            raise archive.damaged("update_rounds")
        archive.array("batch_thetas", len(past), *self.theta.shape)
        radii = [rule.radius(0)] * (len(past) + 1)
        if archive.header["format_version"] > 1:
            radii, given = (
                archive.array("radii", len(radii)).tolist(),
                archive.array("given_radius", None).tolist(),
            )
            if len(given) > 1 or not all(0 <= radius <= _LARGEST_RADIUS for radius in radii + given):
                raise archive.damaged("radii")
            self._given_radius = given[0] if given else None
        self._replan(updates)
        self._estimates.book["count"] = len(past)
        self._scales[: len(radii)] = [self._scales_for(radius) for radius in radii]
        self._memory.state.policy.mixture.correction.log_scale[0] = self._scales[len(past), 2]
