"""`drop7 benchmark`."""

import math
import subprocess
from pathlib import Path
from typing import Annotated, Any

import typer

from drop7.cli.output import AsJson, make_console, make_table, print_json
from drop7.errors import InputError, format_truncated
lazy from drop7.analysis.benchmark import (
    WORKLOADS,
    compute_fingerprint,
    load_positions,
    sample_mid_game_positions,
    time_workloads,
)


def benchmark(
    positions: Annotated[
        Path | None,
        typer.Option(help='JSON Lines of {"board", "next", "rise"}. Default: 21 positions from fixed seeds.'),
    ] = None,
    yardstick: Annotated[
        str | None,
        typer.Option(help="The path of the compiled calibration program, or the seconds that it prints."),
    ] = None,
    repeats: Annotated[
        int, typer.Option(min=1, max=1000, help="Each time is the median of this many runs.")
    ] = 5,
    as_json: AsJson = False,
) -> None:
    """Time the engine and the planners on one core, beside the programs of drop7-bench.

    Example: drop7 benchmark --yardstick 0.154
    """
    test_positions = sample_mid_game_positions() if positions is None else load_positions(positions)
    yard = None if yardstick is None else _measure_yard(yardstick)
    rows: list[dict[str, Any]] = []
    with make_console(stderr=True).status("Timing") as status:
        for timing in time_workloads(test_positions, repeats):
            yards = yard and timing.seconds / yard
            measured = {
                "seconds": timing.seconds,
                "yards": yards,
                "speed_up": yards and timing.workload.peer_yards / yards,
            }
            rows.append(vars(timing.workload) | measured | {"fingerprint": timing.fingerprint})
            status.update(f"Timed {len(rows)} of {len(WORKLOADS)}")
    overall = compute_fingerprint([row["fingerprint"] for row in rows])
    if as_json:
        print_json({"positions": len(test_positions), "yard": yard, "rows": rows, "fingerprint": overall})
        return

    table = make_table(
        "work", "fastest peer", "peer, yards", "target", "seconds", "yards", "speed-up", text_columns=2
    )
    for row in rows:
        work = "32,768 center games" if row["policy"] == "center" else row["policy"]
        timings = [f"{row[name]:.3g}" for name in ("peer_yards", "target_yards", "seconds")]
        in_yards = [f"{row['yards']:.3g}", f"{row['speed_up']:.1f}x"] if yard else ["-", "-"]
        table.add_row(work, row["peer"], *timings, *in_yards)
    method = f"CPU time on one core. A planner's row is one decision, the mean over {len(test_positions)} positions."
    scale = f"A yard is {yard:.3f} s here." if yard else "Give --yardstick to compare with the peers."
    make_console().print(table, "", method, scale, f"Fingerprint of all decisions: {overall}", sep="\n")


def _measure_yard(yardstick: str) -> float:
    text = yardstick
    if Path(yardstick).is_file():
        text = subprocess.run(
            [Path(yardstick).resolve()], stdout=subprocess.PIPE, text=True, check=False
        ).stdout
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise InputError(
            f"the yardstick must be positive seconds or a program that prints them, not {format_truncated(text)}"
        )
    return seconds
