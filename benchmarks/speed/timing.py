"""Measurements of time and memory, and tables in Markdown."""

import resource
import time
import tracemalloc


def get_cpu_seconds():
    """Return the CPU time of this process and of its terminated children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def time_call(function, *arguments, clock=get_cpu_seconds):
    """Return the seconds that `function(*arguments)` takes on `clock`."""
    start = clock()
    function(*arguments)
    return clock() - start


def time_minimum(function, repeats=3):
    """Return the minimum CPU time of `repeats` runs, after one warm-up run."""
    function()
    return min(time_call(function) for _ in range(repeats))


def measure_peak_megabytes(job):
    """Return the peak memory that `job()` allocates through Python and NumPy, in MB."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def print_heading(*titles):
    """Start a table with the column headings `titles`."""
    print()
    print_row(*titles)
    print_row("---", *["---:"] * (len(titles) - 1))


def print_row(*cells):
    """Print one table row. Numbers are formatted, and strings are unchanged."""
    print("|", " | ".join(map(_format_cell, cells)), "|", flush=True)


def _format_cell(cell):
    if isinstance(cell, str):
        return cell
    return f"{cell:,.0f}" if isinstance(cell, int) or abs(cell) >= 100 else f"{cell:.3g}"
