"""The learning curve and the calibration plot, as PNG images."""

import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from drop7.training.calibration import CalibrationData
from drop7.training.checkpoint import CurvePoint

_BIN_COUNT = 25


def render_learning_curve(curve: list[CurvePoint]) -> bytes:
    """Return a PNG image of the mean score against the positions of self-play."""
    axes = _create_axes(
        "Learning curve", "positions of self-play", "mean score of fast, with its 95% interval"
    )
    positions, scores, errors = np.array([(point.positions, point.mean_score, point.se) for point in curve]).T
    axes.errorbar(positions, scores, 1.96 * errors, marker="o", markersize=4, capsize=2)
    axes.xaxis.set_major_formatter(EngFormatter())
    return _render_png(axes)


def render_calibration(data: CalibrationData) -> bytes:
    """Return a PNG image of the mean result against the mean prediction, in bins of the prediction."""
    title = f"Calibration over {data.game_count:,} games of fast"
    axes = _create_axes(title, f"predicted further {data.unit}", f"actual further {data.unit}")
    bins = (data.predicted / data.predicted.max() * (_BIN_COUNT - 1e-9)).astype(int)
    counts = np.bincount(bins)
    is_plotted = counts >= len(bins) / 1000
    x, y = (
        np.bincount(bins, values)[is_plotted] / counts[is_plotted] for values in (data.predicted, data.actual)
    )
    axes.axline((0, 0), slope=1, color="gray", linewidth=1, label="perfect")
    axes.plot(x, y, "o", label="mean over the moves with about this prediction")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.legend()
    return _render_png(axes)


def _create_axes(title: str, x_label: str, y_label: str) -> Any:
    axes = Figure((6.4, 4.2), dpi=110, layout="constrained").subplots()
    axes.set(title=title, xlabel=x_label, ylabel=y_label)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.grid(alpha=0.3)
    return axes


def _render_png(axes: Any) -> bytes:
    axes.set(xlim=(0, None), ylim=(0, None))
    image = io.BytesIO()
    axes.figure.savefig(image, format="png")
    return image.getvalue()
