"""OFUGLB and OFUGLB-e (Lee, Yun and Jun, 2024). docs/baselines.md gives their steps."""

import math
from dataclasses import dataclass

from ..inputs import _checks
from .ofulog_plus import Excess, OFULogPlus


@dataclass(frozen=True)
class OFUGLB(OFULogPlus):
    """`OFULogPlus` with a much smaller confidence set, from the likelihood ratio.

    For K = 1 only. A round takes time in proportion to the number of samples.

    Parameters
    ----------
    radius_scale : multiplies the radius of the set, so its square multiplies the excess loss allowed.
        By default 1, or 1 / 8 for the ellipsoid, which at 1 plays like uniform where S is large.
    delta : the failure probability in that excess.
    ellipsoid : use an ellipsoid around the fit, which is OFUGLB-e. It needs no search.
    """

    name = "ofuglb"

    radius_scale: float = None  # type: ignore[assignment]
    ellipsoid: bool = False

    def __post_init__(self) -> None:
        self._check(ellipsoid=_checks.flag)
        if self.radius_scale is None:
            object.__setattr__(self, "radius_scale", 0.125 if self.ellipsoid else 1.0)
        super().__post_init__()

    def _confidence_set(self, dim: int, bound: float) -> tuple[Excess, float]:
        constant, rate = -math.log(self.delta), math.e * bound * (2 + bound) / dim
        if not self.ellipsoid:
            return Excess(constant, float(dim), -rate, rate), 0.0
        factor = 2 * (1 + bound)
        return Excess(factor * (1 + constant), factor * dim, -rate, rate), 1 / (4 * factor * bound**2)
