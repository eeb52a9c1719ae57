"""Draws strength against time per decision, from the saved runs under a directory: strength_plot.py RUNS PNG."""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import drop7
from drop7.network.weights import DEFAULT_WEIGHTS_PATH

RECORD, RECORD_MS = 526_384, 1040
FAMILIES = {
    "selective search (fast, best)": ("fast", "best", "deep"),
    "rollout": ("rollout", "rollout-best"),
    "expectimax": ("one-move", "expectimax"),
    "open loop": ("open-loop", "open-loop-beam", "open-loop-best"),
}
COLOURS = {name: f"C{number}" for number, members in enumerate(FAMILIES.values()) for name in members}


def main(run_directory: str, image: str) -> None:
    axes = Figure((8.4, 5), dpi=110, layout="constrained").subplots()
    for file in Path(run_directory).rglob("manifest.json"):
        for summary in drop7.open_run(file.parent).comparison().policies:
            policy, point = drop7.policy(summary.policy), (summary.ms_per_decision, summary.mean_score)
            colour, learned = (
                COLOURS[policy.name],
                any(DEFAULT_WEIGHTS_PATH in part.list_files() for part in policy.iterate_parts()),
            )
            error_bars = [[summary.mean_score - summary.low], [summary.high - summary.mean_score]]
            axes.errorbar(
                *point, error_bars, fmt="o", color=colour, mfc=colour if learned else "white", lw=0.8
            )
            if learned or summary.policy == policy.name:
                offset = 6, -12 if policy.name == "rollout-best" else 5
                axes.annotate(
                    summary.policy, point, offset, textcoords="offset points", fontsize=8, color=colour
                )

    for family, members in FAMILIES.items():
        axes.plot([], [], "s", color=COLOURS[members[0]], label=family)
    axes.plot([], [], "ko", label="learned leaf")
    axes.plot([], [], "ko", mfc="white", label="heuristic leaf")
    axes.axhline(RECORD, color="gray", linestyle="--", linewidth=1)
    axes.plot(RECORD_MS, RECORD, "k*", markersize=12, label="public record, on its own machine")
    axes.set(
        xscale="log", xlabel="milliseconds a decision", ylabel="mean score, with its 95% interval", ylim=0
    )
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.grid(alpha=0.25)
    axes.figure.legend(fontsize=8, loc="outside lower center", ncols=4, frameon=False)
    axes.figure.savefig(image)


if __name__ == "__main__":
    main(*sys.argv[1:])
