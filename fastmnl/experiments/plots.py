"""Figures of regret and policy updates."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._archive import PathLike, atomic_write
from .result import Result

# Okabe and Ito's palette for colour-blind readers, less its yellow. Dashes tell the lines apart as well.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_DASHES = ["-", "--", "-.", ":"]


def line_style(index: int) -> dict[str, Any]:
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "linewidth": 1.8,
    }


def regret_curve(result: Result) -> Any:
    return result.regret


def updates_curve(result: Result) -> Any:
    if isinstance(result.update_rounds, range):
        return np.minimum(result.rounds, result.n_updates)
    return np.searchsorted(result.update_rounds, result.rounds, side="right")


def draw_band(
    axes: Axes, results: Sequence[Result], curve: Callable[[Result], Any], style: dict[str, Any]
) -> Any:
    """Draw the mean over seeds with a band of two standard deviations, and return the line."""
    rounds = results[0].rounds
    curves = np.array([np.interp(rounds, result.rounds, curve(result)) for result in results])
    mean, spread = curves.mean(axis=0), 2 * curves.std(axis=0, ddof=min(len(results) - 1, 1))
    axes.fill_between(
        rounds, np.maximum(mean - spread, 0), mean + spread, color=style["color"], alpha=0.15, lw=0
    )
    return axes.plot(rounds, mean, **style)[0]


def label_axes(axes: Axes, horizontal: str, vertical: str, title: str = "") -> None:
    axes.set(xlabel=horizontal, ylabel=vertical, title=title)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def add_legend(figure: Figure, lines: Mapping[str, Any], columns: int = 3) -> None:
    """Put a legend below the axes, where it hides nothing. Names are shown as typed, not as TeX."""
    legend = figure.legend(
        lines.values(),
        ["name"] * len(lines),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        handlelength=3,
    )
    for text, name in zip(legend.get_texts(), lines, strict=True):
        text.set(text=name, parse_math=False, usetex=False)


def save_figure(figure: Figure, path: PathLike) -> None:
    with atomic_write(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:] or "png", dpi=110)


def plot_comparison(comparison: Mapping[str, Sequence[Result]], path: PathLike | None) -> Figure:
    columns = max(1, min(4, 110 // (max(map(len, comparison), default=0) + 10)))
    size = (10, 4 + 0.22 * -(-len(comparison) // columns))
    if path is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=size, layout="constrained")
    else:
        figure = Figure(figsize=size, layout="constrained")
    regret_axes, updates_axes = figure.subplots(1, 2)
    lines = {}
    for index, (name, results) in enumerate(comparison.items()):
        lines[name] = draw_band(regret_axes, results, regret_curve, line_style(index))
        draw_band(updates_axes, results, updates_curve, line_style(index))
    if max((results[0].n_updates for results in comparison.values()), default=0) > 1000:
        updates_axes.set_yscale("symlog", linthresh=1)
    for axes, quantity in [(regret_axes, "Cumulative regret"), (updates_axes, "Policy updates")]:
        label_axes(axes, "Round", f"{quantity} (mean ± 2 sd)")
        axes.set_ylim(bottom=0)
    add_legend(figure, lines, columns)
    if path is not None:
        save_figure(figure, path)
    return figure
