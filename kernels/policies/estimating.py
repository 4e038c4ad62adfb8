"""The base of policies that act on one estimate, with its information matrix H."""

from ..jit import inline
from ..model.widths import Estimate, WidthWork, width_shapes
from ..play.policy import PolicyState
from ..state.fields import constant, derived, scratch, square_shape, stored
from ..vector.layout import Floats


class Estimating(PolicyState):
    regularization: float = constant(1.0)
    # A radius r gives an `Estimate` the scales linear_factor * r and quadratic_factor * r^2.
    linear_factor: float = constant(1.0)
    quadratic_factor: float = constant()
    convexity: float = constant()
    # The inverse root (see algebra.linalg) of the H that it acts on.
    root: Floats = stored(lambda n: square_shape(n.size), diagonal=lambda n: n.regularization**-0.5)
    radius: float = derived(lambda n: n.first_radius)
    first_radius: float = constant()
    width_work: WidthWork = scratch(lambda n: width_shapes(n.n_outcomes, n.dim))


@inline
def estimate_with(state: Estimating, theta: Floats, root: Floats, radius: float) -> Estimate:
    scales = state.linear_factor * radius, state.quadratic_factor * radius * radius
    return Estimate(theta, root, state.rewards, scales[0], scales[1], state.convexity)


@inline
def acting(state: Estimating) -> Estimate:
    return estimate_with(state, state.theta, state.root, state.radius)
