"""An adaptive adversary: it keeps asking about the direction that the learner has played least."""

from typing import Any

import numpy as np

import fastmnl as fm


class BlindSpot:
    """Offers both ends of the least played direction, among a changing number of short decoys."""

    def __init__(self, dim: int) -> None:
        self.gram = np.zeros((dim, dim))

    def __call__(self, t: int, rng: np.random.Generator, last: Any) -> np.ndarray:
        if last is not None:
            played = last.arms[last.chosen]
            self.gram += np.outer(played, played)
        direction = np.linalg.eigh(self.gram).eigenvectors[:, 0]
        decoys = rng.normal(size=(rng.integers(1, 5), len(direction)))
        decoys *= 0.3 / np.linalg.norm(decoys, axis=1, keepdims=True)
        return np.vstack([direction, -direction, decoys])


THETA = [[1.0, -0.5, 0.2], [-0.3, 0.8, 1.1]]
ENV = fm.CallableEnv(BlindSpot(dim=3), THETA, rewards=[0.5, 1.5], adaptive=True)

if __name__ == "__main__":
    print(fm.compare({"rs-mnl": fm.RSMNL(), "uniform": fm.Uniform()}, ENV, horizon=2000, seeds=3).summary())
