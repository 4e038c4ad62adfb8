"""Stored samples, and the ridge estimate that is fitted to them: their memory, threads and files."""

from functools import partial
from typing import Any

import numpy as np

from ..engine.core import Share
from ..io.archive import Archive, State
from ..kernels.calls import Callback, DirectCall, address_of
from ..kernels.model.likelihood import likelihood_work, sums_matrices
from ..kernels.model.newton import Prior, newton_work, sum_part
from ..kernels.model.ridge import NO_LIMIT, Ridge, refit_ridge, ridge_book
from ..kernels.model.samples import PROBE, SLOT_BITS, Store, store_book
from ..kernels.vector.layout import Floats, lane_matrix, square_matrix, unpadded
from ..problem import Problem

DEFAULT_BUFFER_SIZE = 16_384
_NO_SLOTS = np.zeros(0, np.int32)
# The sums of the parts of a refit that are under way at once take about this many numbers.
_SHARED_NUMBERS = 1 << 24

refit_now = DirectCall(refit_ridge)
_sum_part = DirectCall(sum_part)


def bytes_per_sample(dim: int) -> int:
    """The peak cost of a kept sample: its column, and as much again while the matrix is copied to grow."""
    return 2 * 8 * (dim + 2)


class Samples:
    """A `Store` that grows, up to `limit` columns."""

    def __init__(self, dim: int, horizon: int | None, limit: int = NO_LIMIT, may_pool: bool = False) -> None:
        self.store = Store(store_book(may_pool=may_pool), lane_matrix(dim + 2, 0), _NO_SLOTS)
        self._horizon, self._limit, self._capacity = horizon or 0, limit, 0

    @property
    def count(self) -> int:
        return int(self.store.book["count"])

    @property
    def room(self) -> int:
        """How many more samples need no `reserve`."""
        return NO_LIMIT if self._capacity == self._limit else self._capacity - self.count

    def reserve(self, more: int) -> bool:
        """Make room for that many more samples. Tell whether `store` has been replaced."""
        if more <= self.room:
            return False
        count = self.count
        # Room that a known horizon will fill costs nothing until then, and saves copies.
        ample = min(16 * (count + more), self._horizon) if count < self._horizon else 2 * count
        self._capacity = min(max(ample, count + more), self._limit)
        book, old, slots = self.store
        if self._capacity >= PROBE and book["may_pool"] and not len(slots):
            slots = np.empty(1 << SLOT_BITS, np.int32)
        self.store = Store(book, lane_matrix(len(old), self._capacity), slots)
        if count:
            self.store.matrix[:, :count] = old[:, :count]
        return True

    def state(self) -> State:
        return {"samples": self.store.matrix[:, : self.count]}

    def restore(self, archive: Archive) -> None:
        book, stored = self.store.book, archive.array("samples", len(self.store.matrix), None)
        count, book["count"] = stored.shape[1], 0
        if count > self._limit:
            raise archive.damaged("samples")
        self.reserve(max(count, PROBE))
        self.store.matrix[:, :count] = stored
        book["count"] = book["held"] = book["fresh"] = count


class RidgeFit:
    """Keeps a `Ridge` (see kernels.model.ridge) in `ridge`.

    Parameters
    ----------
    refit : "full" fits all samples again. "incremental" folds them into a Gaussian prior and forgets them,
        also when `buffer_size` are held. "buffered" is full until that first happens.
    corrected : the samples' weights are 1 / B.
    """

    def __init__(
        self,
        problem: Problem,
        regularization: float,
        horizon: int | None,
        refit: str = "full",
        buffer_size: int = DEFAULT_BUFFER_SIZE,
        corrected: bool = False,
        half_life: float | None = None,
    ) -> None:
        shape, size = (problem.n_outcomes, problem.dim), problem.n_outcomes * problem.dim
        self._mode, limit = refit, NO_LIMIT if refit == "full" else buffer_size
        self.samples = Samples(problem.dim, horizon, limit, may_pool=not (corrected or half_life))
        book = ridge_book(
            regularization=regularization,
            limit=limit,
            incremental=refit == "incremental",
            half_life=half_life or 0.0,
            corrected=corrected,
        )
        prior = Prior(np.zeros(shape), square_matrix(size, regularization))
        theta, information = np.zeros(shape), square_matrix(size, regularization)
        self.ridge = Ridge(
            book, self.samples.store, theta, prior, information, np.zeros(shape), newton_work(*shape)
        )
        book["refit_address"] = refit_now.address(self.ridge, information)
        self._callback: Any = None
        self._failure: BaseException | None = None

    def reserve(self, more: int) -> bool:
        """Make room for that many more samples. Tell whether `ridge` has been replaced."""
        self.samples.reserve(more)
        if self.ridge.samples is self.samples.store:
            return False
        self.ridge = self.ridge._replace(samples=self.samples.store)
        return True

    def use_threads(self, share: Share | None) -> None:
        """Let refits of many samples share out their parts. An error in one is raised by `check_threads`."""
        self._callback = share and Callback(partial(self._sum_on_threads, share))
        self.ridge.work.options["helpers"] = address_of(self._callback) if share else 0

    def check_threads(self) -> None:
        if self._failure is not None:
            raise self._failure

    def _sum_on_threads(self, share: Share, count: int) -> None:
        (_, samples, theta, *_, start, work), options = self.ridge, self.ridge.work.options
        step, weighted = int(options["part_size"]), bool(options["weighted"])
        firsts, wave = range(options["first"], count, step), max(_SHARED_NUMBERS // work.sums.size, 2)

        def add_up(first: int, sums: Floats) -> None:
            stop = min(first + step, count)
            _sum_part(start, samples.matrix, first, stop, weighted, sums, likelihood_work(*theta.shape))

        try:
            for at in range(0, len(firsts) if self._failure is None else 0, wave):
                parts = sums_matrices(len(firsts[at : at + wave]), theta.size)
                share([partial(add_up, first, sums) for first, sums in zip(firsts[at:], parts, strict=False)])
                for sums in parts:
                    np.add(work.sums, sums, out=work.sums)
        except BaseException as error:  # It cannot pass through the kernel.
            self._failure = error

    def _arrays(self) -> dict[str, Floats]:
        ridge = self.ridge
        return {
            "theta": ridge.theta,
            "prior_centre": ridge.prior.centre,
            "prior_precision": unpadded(ridge.prior.precision),
            "information": unpadded(ridge.information),
        }

    def state(self) -> State:
        stored = self.samples.store.book
        counts = {"n_fitted": stored["recent"], "n_folded": self.ridge.book["n_folded"]}
        pooling = {"n_held": stored["held"], "n_fresh": stored["fresh"], "pooled": int(stored["pooled"])}
        return {**self._arrays(), **self.samples.state(), **counts, **pooling}

    def restore(self, archive: Archive) -> None:
        for name, array in self._arrays().items():
            archive.fill(name, array)
        self.samples.restore(archive)
        self.reserve(0)
        book, stored, count = self.ridge.book, self.samples.store.book, self.samples.count
        stored["recent"] = min(archive.count("n_fitted"), count)
        stored["fresh"], stored["pooled"] = count - stored["recent"], False
        if archive.header["format_version"] > 1:
            book["n_folded"] = archive.count("n_folded", 2**61)
            stored["held"] = archive.count("n_held", min(book["limit"], 2**61))
            stored["fresh"] = archive.count("n_fresh", stored["held"])
            stored["pooled"] = archive.count("pooled", len(self.samples.store.slots) > 0)
        if stored["held"] < count or (not stored["pooled"] and stored["fresh"] != count - stored["recent"]):
            raise archive.damaged("n_held")
        book["indexed"] = not stored["pooled"]
        book["incremental"] = self._mode == "incremental" or (
            self._mode == "buffered" and book["n_folded"] > 0
        )
