"""Outcomes on their way to a learner."""

import numpy as np

from ..io.archive import Archive, State
from ..kernels.play.loop import Tape
from ..kernels.vector.layout import Floats, lane_matrix

NO_SUMMARIES = np.zeros((0, 0, 0))
NEVER = 2**62


class Feed:
    """A queue of played arms and outcomes. One is due once `delay` more have been written after it."""

    def __init__(self, dim: int, delay: int = 0) -> None:
        self.delay, self.taken, self.written, self._room = delay, 0, 0, 0
        self.tape = Tape(lane_matrix(dim + 2, 0), NO_SUMMARIES, np.zeros(0, np.int64))

    def make_room(self, count: int) -> None:
        """Make room to write that many more."""
        if self.taken == self.written:
            self.taken = self.written = 0
        if self.written + count <= self._room:
            return
        waiting = self._waiting()
        n_waiting = waiting.shape[1]
        # Twice the waiting ones, so that they are seldom moved.
        if 2 * n_waiting + count > self._room:
            self._room = 3 * n_waiting + count
            self.tape = Tape(
                lane_matrix(len(waiting), self._room), NO_SUMMARIES, np.empty(self._room, np.int64)
            )
        if n_waiting:
            self.tape.samples[:, :n_waiting] = waiting
        self.taken, self.written = 0, n_waiting

    def clear(self) -> None:
        self.taken = self.written = 0

    def _waiting(self) -> Floats:
        return self.tape.samples[:, self.taken : self.written]

    def state(self) -> State:
        return {"waiting": self._waiting()[:-1]} if self.delay else {}

    def restore(self, archive: Archive, count: int, n_outcomes: int) -> None:
        """Take on a stored `state`, which must hold `count` samples."""
        if self.delay:
            waiting = archive.array("waiting", len(self.tape.samples) - 1, count)
            if not np.isin(waiting[-1], np.arange(n_outcomes + 1)).all():
                raise archive.damaged("waiting")
            self.make_room(count)
            self.tape.samples[:-1, :count], self.tape.samples[-1], self.written = waiting, 1.0, count
