"""Charts of a comparison. A policy has the same colour, marker and line style in all of them."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib import colormaps, font_manager
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter
lazy from matplotlib.backends.backend_pdf import PdfPages

from drop7.errors import InputError, make_unknown_name_error
from drop7.results.accumulator import ComparisonAccumulator
from drop7.results.comparison import Comparison
from drop7.results.statistics import IntegerHistogram
from drop7.results.store.reader import SavedRun

CHART_NAMES = "differences", "scores", "survival", "cost"

_WIDTH = 8.0  # inches
_MAX_SPEC_LENGTH, _MAX_LABEL_LENGTH = 36, 48
_MARKERS, _LINE_STYLES = "osD^vP*", ("-", "--", ":", "-.")
# Users' text is never parsed as mathematics, PDFs embed TrueType fonts, and SVG ids are reproducible.
_RC_PARAMS: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "drop7",
    "font.size": 9,
}


class Style(NamedTuple):
    """The appearance of one policy."""

    color: str
    marker: str
    linestyle: str


def get_style(policy_index: int) -> Style:
    """Return a style that differs from those of the next 39 policies."""
    cycle, color_index = divmod(policy_index, 10)
    color = to_hex(colormaps["tab10"](color_index))
    return Style(color, _MARKERS[cycle % len(_MARKERS)], _LINE_STYLES[cycle % len(_LINE_STYLES)])


class SurvivalCurve:
    """The Kaplan-Meier estimate of the fraction of games that are alive after each move."""

    def __init__(self) -> None:
        self._codes = IntegerHistogram()

    def add(self, moves: np.ndarray, censored: np.ndarray) -> None:
        """Add games of these lengths. A `censored` game leaves the risk set without dying."""
        self._codes.add(2 * moves + censored)  # at equal lengths, deaths sort before censored games

    def compute_steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Return move counts, and the surviving fraction after each."""
        codes, counts = self._codes.get_bins()
        at_risk = counts[::-1].cumsum()[::-1]
        return np.r_[0, codes // 2], np.r_[1, np.cumprod(1 - np.where(codes % 2, 0, counts / at_risk))]


@dataclass(frozen=True)
class ChartData:
    """Everything that the charts of one run show."""

    comparison: Comparison
    survival_curves: list[SurvivalCurve]

    @classmethod
    def from_run(cls, run: SavedRun) -> ChartData:
        """Read `run` in one pass."""
        curves = [SurvivalCurve() for _ in run.manifest.policies]
        accumulator = ComparisonAccumulator(len(curves))
        for block in run.blocks():
            accumulator.add(block)
            for curve, games in zip(curves, block, strict=True):
                curve.add(games.moves, games.censored)
        return cls(accumulator.build_comparison(run.manifest), curves)

    def list_chart_names(self) -> Sequence[str]:
        """Return the charts that this run has: none without games, and no differences for a single policy."""
        return CHART_NAMES[0 if self.comparison.differences else 1 :] if self.comparison.played else ()


def render_svg(data: ChartData, name: str, caption: str = "", is_numbered: bool = False) -> bytes:
    """Return the chart `name` as SVG. With `is_numbered`, labels start with the policy's number as specs do."""
    stream = io.BytesIO()
    with matplotlib.rc_context(_RC_PARAMS):
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        _draw_chart(data, name, caption, is_numbered).savefig(stream, format="svg", metadata=metadata)
    return stream.getvalue()


def render_pdf(pages: Iterable[tuple[ChartData, str, str]]) -> bytes:
    """Return a PDF with a page for each (data, chart name, caption)."""
    stream = io.BytesIO()
    with matplotlib.rc_context(_RC_PARAMS), PdfPages(stream, metadata={"CreationDate": None}) as pdf:
        for data, name, caption in pages:
            pdf.savefig(_draw_chart(data, name, caption, False))
    return stream.getvalue()


def _draw_chart(data: ChartData, name: str, caption: str, is_numbered: bool) -> Figure:
    if name not in CHART_NAMES:
        raise make_unknown_name_error("chart", name, CHART_NAMES)
    if name not in data.list_chart_names():
        raise InputError(f"the chart '{name}' needs at least two policies")
    policies, labels = data.comparison.policies, []
    for number, policy in enumerate(policies, 1):
        label = policy.label
        if label == policy.policy and len(label) > _MAX_SPEC_LENGTH:  # a grid's points differ at their ends
            label = f"…{label[-_MAX_SPEC_LENGTH:]}"
        elif len(label) > _MAX_LABEL_LENGTH:
            label = f"{label[:_MAX_LABEL_LENGTH]}…"
        has_number = is_numbered or name == "cost" or not data.comparison.manifest.labels
        labels.append(f"[{number}] " * has_number + _replace_missing_glyphs(label))
    row_height, min_height = (0.2, 3.6) if name in ("survival", "cost") else (0.3, 1.4)
    figure = Figure((_WIDTH, max(min_height, 0.7 + row_height * len(labels))), layout="constrained")
    if caption:
        figure.suptitle(_replace_missing_glyphs(caption), fontsize=9, wrap=True)
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    _DRAWING_FUNCTIONS[name](axes, data, labels)
    return figure


def _draw_differences(axes: Any, data: ChartData, labels: list[str]) -> None:
    has_luck = data.comparison.manifest.luck
    _configure_rows(
        axes, labels[1:], f"mean score minus that of {labels[0]}" + "\n(hollow: luck-adjusted)" * has_luck
    )
    axes.axvline(0, color="gray", linewidth=1)
    for row, difference in enumerate(data.comparison.differences):
        color = get_style(row + 1).color
        estimates = [(row - 0.15 * has_luck, difference.low, difference.mean, difference.high, color)]
        adjusted = (
            row + 0.15,
            difference.adjusted_low,
            difference.adjusted_mean,
            difference.adjusted_high,
            "white",
        )
        for y, low, mean, high, fill_color in [*estimates, *[adjusted] * has_luck]:
            if low is not None:
                axes.plot([low, high], [y, y], color=color, linewidth=2)
            axes.plot(mean, y, "o", color=color, markerfacecolor=fill_color, markersize=5)


def _draw_scores(axes: Any, data: ChartData, labels: list[str]) -> None:
    _configure_rows(axes, labels, "score")
    for row, policy in enumerate(data.comparison.policies):
        color = get_style(row).color
        minimum, p5, p25, median, p75, p95, maximum = policy.quantiles.values()
        axes.barh(row, p75 - p25, 0.6, p25, color=color, alpha=0.45)
        axes.plot([p5, p95], [row, row], color=color)
        axes.plot([median, median], [row - 0.3, row + 0.3], color=color, linewidth=2)
        axes.plot([minimum, maximum], [row, row], ".", color=color)
        axes.plot(policy.mean_score, row, "D", color="black", markersize=4)
    axes.set_xlim(left=0)


def _draw_survival(axes: Any, data: ChartData, labels: list[str]) -> None:
    curves = [curve.compute_steps() for curve in data.survival_curves]
    for index, steps in enumerate(curves):
        style = get_style(index)
        axes.step(*steps, where="post", color=style.color, linestyle=style.linestyle, linewidth=1.3)
    axes.set(xlabel="moves", ylabel="games still alive", xlim=(0, None), ylim=(0, 1.02))
    lengths = [moves[-1] for moves, _ in curves]
    if max(lengths) > 8 * min(lengths) > 0:  # a linear axis would compress the short-lived policies
        axes.set(xscale="log", xlim=(0.8 * max(1, min(moves[1] for moves, _ in curves)), 1.1 * max(lengths)))
        axes.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)),
            major_formatter="{x:,.0f}",
            minor_formatter=NullFormatter(),
        )
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.figure.legend(axes.lines, labels, loc="outside right center", frameon=False)


def _draw_cost(axes: Any, data: ChartData, labels: list[str]) -> None:
    has_luck, points, handles = data.comparison.manifest.luck, [], []
    for index, policy in enumerate(data.comparison.policies):
        style, seconds = get_style(index), max(policy.ms_per_decision / 1000, 1e-9)
        adjusted = policy.adjusted_low, policy.adjusted_score, policy.adjusted_high
        low, mean, high = adjusted if has_luck else (policy.low, policy.mean_score, policy.high)
        if low is not None:
            axes.plot([seconds, seconds], [low, high], color=style.color, linewidth=1)
        handles += axes.plot(seconds, mean, style.marker, color=style.color, markersize=5)
        points.append((seconds, mean))
    times = [seconds for seconds, _ in points]
    axes.set(xlabel="time for one decision", ylabel="luck-adjusted " * has_luck + "mean score")
    axes.set(xscale="log", xlim=(min(times) / 4, max(times) * 4), ylim=(0, 1.05 * axes.get_ylim()[1]))
    axes.xaxis.set(major_formatter=EngFormatter("s"), minor_formatter=NullFormatter())
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.figure.legend(handles, labels, loc="outside right center", frameon=False)
    _annotate_points(axes, points)


def _annotate_points(axes: Any, points: list[tuple[float, Any]]) -> None:
    """Number each point at the nearest offset that is clear of all markers and earlier numbers."""
    axes.figure.draw_without_rendering()  # fixes the layout, and with it the transform
    scale = 72 / axes.figure.dpi
    anchors = axes.transData.transform(points) * scale
    lower_left, upper_right = axes.bbox.get_points() * scale
    angles = np.radians([0, 180, 45, 135, -45, -135, 22, 158, -22, -158, 68, 112, -68, -112])
    offsets = np.array(
        [
            (radius * np.cos(angle), radius * np.sin(angle))
            for radius, angle in product(range(11, 90, 8), angles)
        ]
    )
    occupied = anchors
    for index, (point, anchor) in enumerate(zip(points, anchors, strict=True)):
        candidates = anchor + offsets
        clearances = (
            np.linalg.norm((candidates[:, None] - occupied) / (1.15, 1), axis=2).min(axis=1).clip(max=9.5)
        )
        choice = np.argmax(
            clearances * ((candidates > lower_left + 6) & (candidates < upper_right)).all(axis=1)
        )
        occupied = np.vstack([occupied, candidates[choice]])
        color = get_style(index).color
        leader = {"arrowstyle": "-", "color": color, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2}
        text = axes.annotate(
            str(index + 1),
            point,
            offsets[choice],
            textcoords="offset points",
            arrowprops=leader if choice >= len(angles) else None,
        )
        text.set(color=color, ha="center", va="center", fontsize=8, in_layout=False)


def _configure_rows(axes: Any, labels: list[str], x_label: str) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylim=(len(labels) - 0.4, -0.6), xlabel=x_label)
    axes.xaxis.set(major_locator=MaxNLocator(6), major_formatter="{x:,.0f}")


def _replace_missing_glyphs(text: str) -> str:
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    return "".join(char if char.isprintable() and font.get_char_index(ord(char)) else "?" for char in text)


_DRAWING_FUNCTIONS = dict(
    zip(CHART_NAMES, [_draw_differences, _draw_scores, _draw_survival, _draw_cost], strict=True)
)
