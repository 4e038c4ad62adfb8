"""What B-MNL-CB plays within a batch: eliminate, then draw among the survivors from a mixture of designs."""

from typing import Any

from ..calls import call
from ..designs.mixture import G_OPTIMAL, Mixture, draw_from, draw_part, part_share, take_set, weigh
from ..jit import helper, kernel
from ..play.choice import play_only
from ..play.rounds import Rounds
from ..state.fields import link, part
from ..vector.layout import Floats, Integers
from .elimination import Eliminating


class Surviving(Eliminating):
    choose_survivors: Any = link(lambda n: choose_survivors)
    mixture: Mixture = part()


@helper
def _add_part(share: float, weights: Floats, lanes: Integers, probabilities: Floats) -> None:
    for arm in range(len(lanes)):
        probabilities[lanes[arm]] = min(probabilities[lanes[arm]] + share * weights[arm], 1.0)


@kernel
def choose_survivors(state: Surviving, rounds: Rounds, first: int, stop: int) -> int:
    """Choose one chunk of the rounds from `first`, and return its end."""
    mixture, listed = state.mixture, state.shortlist
    end, n_open = call(state.eliminate, state, rounds.features, rounds.starts, first, stop)
    for t in range(first, end):
        play_only(rounds, t, listed.winners[t - first] - rounds.starts[t])
        rounds.survivors[t] = 1
    for entry in range(n_open):
        t, start = listed.rounds[entry], listed.starts[entry]
        count = rounds.survivors[t] = listed.starts[entry + 1] - start
        if mixture.n_designs:
            take_set(listed.arms, start, count, mixture)
            design, phase = draw_part(mixture, rounds.draws[t, 0])
            arm = draw_from(mixture.weights[weigh(mixture, design, phase)], count, rounds.draws[t, 1])
        else:
            arm = int(rounds.draws[t, 1] * count)
        rounds.chosen[t] = listed.lanes[start + arm] - rounds.starts[t]
        if len(rounds.probabilities):
            lanes = listed.lanes[start : start + count]
            for lane in range(rounds.starts[t], rounds.starts[t + 1]):
                rounds.probabilities[lane] = 0.0
            for lane in lanes:
                rounds.probabilities[lane] = 0.0 if mixture.n_designs else 1.0 / count
            for design in range(mixture.n_designs):
                for phase in range(G_OPTIMAL, mixture.n_phases[design]):
                    weights = mixture.weights[weigh(mixture, design, phase)]
                    _add_part(part_share(mixture, design, phase), weights, lanes, rounds.probabilities)
    return end
