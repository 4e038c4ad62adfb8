"""The reward model of the doubly robust estimate."""

from collections.abc import Iterator

import numpy as np

from ..fitting.fit import fit_quietly
from ..kernels.vector.layout import Floats, Integers
from .log import Log
from .targets import PIECE_NUMBERS, Piece

# The model is refitted after 1/64, 1/32, ... and 1/2 of the log.
_REFITS = 6


class RewardModel:
    """Each arm's mean reward under a fit to earlier rounds alone, which keeps the estimate unbiased."""

    def __init__(self, log: Log, regularization: float) -> None:
        self._log, n_outcomes = log, len(log.payouts) - 1
        self._refits = sorted({len(log) >> halvings for halvings in range(1, _REFITS + 1)} - {0})
        self._thetas = [np.zeros((n_outcomes, log._shape[2]))]
        for rounds, counts in _distinct_plays(log, self._refits):
            played, outcomes = log._pick(rounds, log.chosen[rounds]), log.outcomes[rounds]
            fit = fit_quietly(played, outcomes, n_outcomes, regularization, self._thetas[-1], counts)
            self._thetas.append(fit.theta)

    def predict(self, piece: Piece) -> tuple[Floats, Floats]:
        """For each round of the piece: the mean reward of the target, and that of the played arm."""
        stages = np.searchsorted(self._refits, piece.rounds, side="right")
        of_target, of_played = np.empty((2, len(stages)))
        sets, arms = np.nonzero(piece.target)
        chances = piece.target[sets, arms]
        for stage in np.flatnonzero(np.bincount(stages)):
            theta, within = self._thetas[stage], stages == stage
            values = np.bincount(sets, chances * self._means(theta, piece.examples[sets], arms))
            rounds = piece.rounds[within]
            of_target[within] = values[piece.sets[within]]
            of_played[within] = self._means(theta, rounds, self._log.chosen[rounds])
        return of_target, of_played

    def _means(self, theta: Floats, rounds: Integers, arms: Integers) -> Floats:
        means, payouts = np.empty(len(rounds)), self._log.payouts
        step = max(PIECE_NUMBERS // max(theta.shape), 1)
        for first in range(0, len(rounds), step):
            some = slice(first, first + step)
            logits = theta @ self._log._pick(rounds[some], arms[some]).T
            top = logits.max(axis=0, initial=0.0)
            odds, reference = np.exp(logits - top), np.exp(-top)
            means[some] = (payouts[0] * reference + payouts[1:] @ odds) / (reference + odds.sum(axis=0))
        return means


def _distinct_plays(log: Log, stops: list[int]) -> Iterator[tuple[Integers, Integers | None]]:
    """Before each stop: a round for each distinct arm and outcome of a catalogue, and their counts."""
    catalog, rounds = log._catalog, np.arange(stops[-1])
    if catalog is None:
        yield from ((rounds[:stop], None) for stop in stops)
        return
    plays = catalog.user_rows[rounds], catalog.item_of(rounds, log.chosen[rounds]), log.outcomes[rounds]
    keys = np.ravel_multi_index(plays, (len(catalog.users), len(catalog.items), len(log.payouts)))
    for stop in stops:
        yield np.unique(keys[:stop], return_index=True, return_counts=True)[1:]
