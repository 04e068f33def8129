"""The parts that plots share: the axis of penalties, and labels that keep clear of each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from regfast._display.axes import plain
from regfast._display.table import cell
from regfast._display.terms import evenly
from regfast._types import Floats

# Dark enough for text on white, and with no grey, which is for what is not labelled.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#aa3377", "#b8860b"),
    *("#332288", "#3a9fd0", "#8c510a", "#e0527a", "#5c7a1e"),
)
GREY = "#c4c4c4"
LEADER = 16  # points between the end of a line and its label
LINE_HEIGHT = 1.45  # of a label, in font sizes


def size_in_points(artist: Any) -> Floats:
    """Width and height."""
    return artist.get_window_extent().size * 72 / artist.figure.dpi


def small_font() -> float:
    """The size of labels, in points. It follows the user's style."""
    from matplotlib.font_manager import FontProperties

    return FontProperties(size="small").get_size_in_points()


class PenaltyAxis:
    """A logarithmic x axis on which the penalty falls to the right. 0 lies past a break."""

    def __init__(self, ax: Any, alphas: Floats) -> None:
        self.ax, positive = ax, alphas[alphas > 0]
        ends = positive if len(positive) else np.ones(1)
        self.high, self.low = float(ends.max()), float(ends.min())
        self.zero = self.low / max((self.high / self.low) ** 0.12, 1.2)
        self.left, self.right = self.place(np.array([alphas.max(), alphas.min()]))
        ticks = self._round_values() if len(positive) else positive
        if len(positive) < len(alphas):
            ticks = np.append(ticks, 0)
            if len(positive):
                self._mark_break()
        margin = (self.left / self.right) ** 0.02 if self.left > self.right else 1.1
        self.left, self.right = self.left * margin, self.right / margin
        ax.set_xscale("log")
        ax.set_xticks(self.place(ticks), list(map(cell, ticks)))
        ax.set_xticks([], minor=True)
        ax.set_xlim(self.left, self.right)
        self.titles = [ax.set_xlabel("Penalty (alpha)")]
        ax.spines["bottom"].set_bounds(self.left, self.right)
        ax.spines[["top", "right"]].set_visible(False)

    def place(self, alphas: Any) -> Floats:
        return np.where(np.greater(alphas, 0), alphas, self.zero)

    def _round_values(self) -> Floats:
        most = int(np.clip(size_in_points(self.ax)[0] // 50, 3, 8))
        powers = 10.0 ** np.arange(np.floor(np.log10(self.low)), np.log10(self.high) + 1)
        for leading_digits in ([1], [1, 3], [1, 2, 5]):
            ticks = np.outer(powers, leading_digits).ravel()
            ticks = ticks[(ticks >= self.low * 0.999) & (ticks <= self.high * 1.001)]
            if len(ticks) >= 3:
                return ticks[:: -(-len(ticks) // most)]
        return np.unique([self.low, self.high])

    def _mark_break(self) -> None:
        where = np.sqrt(self.low) * np.sqrt(self.zero)
        ground = {"facecolor": self.ax.get_facecolor(), "edgecolor": "none", "pad": 0}
        on_spine = self.ax.get_xaxis_transform()
        self.ax.text(where, 0, "//", transform=on_spine, ha="center", va="center", bbox=ground)

    def leave_room(self, points: float) -> None:
        """Keeps this much of the axis empty on the right, or half of it if that is less."""
        share = min(points / size_in_points(self.ax)[0], 0.5)
        beyond = self.right * (self.right / self.left) ** (share / (1 - share))
        self.ax.set_xlim(self.left, beyond)
        for title in self.titles:
            title.set_x((1 - share) / 2)

    def count_above(self, alphas: Floats, counts: Floats, title: str) -> None:
        """A second scale, with the size of the model at some of the penalties."""
        logs = np.log(self.place(alphas))
        spacing = np.log(self.left / self.right) * max(0.1, 60 / size_in_points(self.ax)[0])
        shown = [0]
        for k in evenly(len(alphas), 200):
            if logs[shown[-1]] - logs[k] >= spacing and logs[k] - logs[-1] >= spacing / 1.5:
                shown.append(k)
        shown += [len(alphas) - 1] * bool(logs[shown[-1]] - logs[-1] >= spacing / 1.5)
        above = self.ax.secondary_xaxis("top")
        above.set_xticks(self.place(alphas[shown]), [f"{count:,.0f}" for count in counts[shown]])
        above.set_xticks([], minor=True)
        above.spines["top"].set_bounds(self.left, self.right)
        above.set_xlabel(title)
        self.titles.append(above.xaxis.label)


def most_labels(ax: Any) -> int:
    return int(size_in_points(ax)[1] / (LINE_HEIGHT * small_font()))


def spread_out(heights: Floats, gap: float) -> Floats:
    """The nearest heights, by least squares, that lie within 0 to 1 and at least `gap` apart."""
    from scipy.optimize import isotonic_regression

    order, steps = np.argsort(heights), gap * np.arange(len(heights))
    spread = np.empty(len(heights))
    bases = isotonic_regression(heights[order] - steps).x
    spread[order] = np.clip(bases, gap / 2, 1 - gap / 2 - steps[-1]) + steps
    return spread


def label_ends(penalties: PenaltyAxis, lines: Sequence[Any], labels: Sequence[str]) -> None:
    """Names each line to the right of its end. The y limits must be final."""
    from matplotlib.transforms import offset_copy

    ax, size = penalties.ax, small_font()
    bottom, top = ax.get_ylim()
    ends = np.array([line.get_xydata()[-1] for line in lines])
    gap = LINE_HEIGHT * size / size_in_points(ax)[1]
    heights = spread_out((ends[:, 1] - bottom) / (top - bottom), gap)
    beside = offset_copy(ax.get_xaxis_transform(), ax.get_figure().figure, LEADER, units="points")
    widest = 0.0
    for line, label, end, height in zip(lines, labels, ends, heights, strict=True):
        colour = line.get_color()
        leader = {"arrowstyle": "-", "color": colour, "lw": 0.5, "relpos": (0, 0.5), "shrinkB": 3}
        style = {"color": colour, "size": size, "va": "center"}
        text = ax.annotate(
            plain(label), end, (end[0], height), textcoords=beside, arrowprops=leader, **style
        )
        widest = max(widest, size_in_points(text)[0])
    penalties.leave_room(widest)
