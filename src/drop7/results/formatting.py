"""A comparison's statistics as tables and sentences, rendered with Rich."""

import io
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from drop7.results.statistics import BETTER, MIN_GAMES, UNDECIDED, WITHHELD, WORSE
from drop7.results.summary import PolicySummary, Summary

DEFAULT_WIDTH = 100
UNLIMITED_WIDTH = 10_000  # of a console that must not wrap or crop a number
UNITS_NOTE = "Clears are discs a move, and time is for one decision."

_MIN_NAME_WIDTH = 16
_VERDICT_STYLES = {BETTER: "bold green", WORSE: "bold red", UNDECIDED: "bold", WITHHELD: "bold yellow"}


@dataclass(frozen=True)
class TextTable:
    """Formatted cells by heading. Rows belong to the last policies: a table of differences lacks the first."""

    title: str
    columns: dict[str, list[str]]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        """The cells, row by row."""
        return list(zip(*self.columns.values(), strict=True))


def iterate_tables(summary: Summary, details: bool) -> Iterator[TextTable]:
    """Yield the tables of `summary`; with `details`, also the one of reveals, chains and search effort."""

    def build_table(
        title: str, rows: Sequence[Any], formatters: dict[str, Callable[[Any], str]]
    ) -> TextTable:
        columns = {heading: list(map(formatter, rows)) for heading, formatter in formatters.items()}
        return TextTable(title, {heading: _align_intervals(cells) for heading, cells in columns.items()})

    policies, differences, has_luck = summary.policies, summary.differences, summary.manifest.luck
    formatters: dict[str, Callable[[Any], str]] = {
        "Mean score": lambda row: f"{format_bound_marker(row)}{row.mean_score:,.2f}",
        "± s.e.": lambda row: format_points(row.se),
        "Moves": lambda row: f"{row.mean_moves:,.2f}",
        "Clears": lambda row: f"{row.clears_per_move:.5f}",
        "Censored": lambda row: f"{row.censored:,}",
        **({"Failed": lambda row: f"{row.failed:,}"} if summary.failed else {}),
        "Time": lambda row: format_duration(row.ms_per_decision),
    }
    yield build_table("Policy", policies, formatters)
    formatters = {
        "Mean, 95% interval": lambda row: format_interval(row.low, row.high),
        "5th pct": lambda row: format_points(row.quantiles["5"]),
        "Median": lambda row: format_points(row.median_score),
        "95th pct": lambda row: format_points(row.quantiles["95"]),
    }
    yield build_table("Scores", policies, formatters)
    if has_luck:
        formatters = {
            "Mean score": lambda row: format_bound_marker(row) + format_points(row.adjusted_score),
            "± s.e.": lambda row: format_points(row.adjusted_se),
            "95% interval": lambda row: format_interval(row.adjusted_low, row.adjusted_high),
        }
        yield build_table("Luck-adjusted", policies, formatters)
    if details:
        formatters = {
            "Reveals": lambda row: f"{row.reveals_per_move:.5f}",
            "Longest chain": lambda row: str(row.longest_chain),
            "Work": lambda row: format_points(row.work_per_move),
            "Depth": lambda row: f"{row.mean_depth:.2f}",
            "Incomplete": lambda row: f"{row.incomplete:,}",
        }
        yield build_table("Details", policies, formatters)
    if differences:
        formatters = {
            "Difference": lambda row: format_points(row.mean, "+"),
            "95% interval": lambda row: format_interval(row.low, row.high, "+"),
            "Won-tied-lost": lambda row: f"{row.wins}-{row.ties}-{row.losses}",
        }
        yield build_table("Against the first", differences, formatters)
    if differences and has_luck:
        formatters = {
            "Difference": lambda row: format_points(row.adjusted_mean, "+"),
            "95% interval": lambda row: format_interval(row.adjusted_low, row.adjusted_high, "+"),
        }
        yield build_table("Luck-adjusted", differences, formatters)


def render_summary(
    summary: Summary, width: int = DEFAULT_WIDTH, details: bool = False
) -> Iterator[RenderableType]:
    """Yield the output of `drop7 compare`. Long names are truncated so that the tables fit in `width` columns."""
    paragraph = partial(render_paragraph, width)
    for sentence in summary.describe_conditions():
        yield from paragraph(sentence)
    if not summary.played:
        return

    tables = list(iterate_tables(summary, details))
    numbers_width = max(
        sum(2 + max(map(len, [heading, *cells])) for heading, cells in table.columns.items())
        for table in tables
    )
    name_width = max(width - numbers_width, _MIN_NAME_WIDTH)
    names = [replace_unprintable(policy.label) for policy in summary.policies]
    if max(map(cell_len, names)) > name_width:
        names = [f"[{number}] {name}" for number, name in enumerate(names, 1)]
        yield from map(Text, ["", *names])
    for table in tables:
        yield ""
        yield render_table(table, names[-len(table.rows) :], name_width)

    yield ""
    for note in UNITS_NOTE, *summary.list_notes():
        yield from paragraph(note, "dim")
    yield from [""] * bool(summary.failed)
    for failure in summary.describe_failures():
        yield from paragraph(failure, "bold red", "  ")
    yield from [""] * bool(summary.differences)
    for difference in summary.differences:
        yield from paragraph(difference.sentence, _VERDICT_STYLES[difference.verdict], "  ")
        yield from paragraph(f"  {summary.describe_margin(difference)}", "", "  ")
        is_undecided = difference.verdict == UNDECIDED and summary.played >= MIN_GAMES
        if (count := difference.games_needed) and (details or is_undecided):
            count += -count % 10 ** max(len(str(count)) - 2, 0)  # up to two significant digits
            run = "a run with these intervals" if summary.sequential else "a new run"
            sentence = (
                f"  Detecting a gain of {difference.gain:,.0f} points takes about {count:,} games in {run}."
            )
            yield from paragraph(sentence, "", "  ")


def render_table(table: TextTable, names: Sequence[str], name_width: int) -> Table:
    """Return `table` with `names` as its first column, truncated to `name_width`."""
    rendered = Table(box=None, pad_edge=False, header_style="bold underline")
    rendered.add_column(table.title, no_wrap=True, max_width=max(name_width, len(table.title)))
    for heading in table.columns:
        rendered.add_column(heading, justify="right", no_wrap=True)
    for name, cells in zip(names, table.rows, strict=True):
        rendered.add_row(*map(Text, [name, *cells]))
    return rendered


def render_paragraph(width: int, text: str, style: str = "", indent: str = "") -> list[Text]:
    """Return the lines of `text`, wrapped at `width` with a hanging `indent`. Specs are never split."""
    wrapper = textwrap.TextWrapper(
        min(width, DEFAULT_WIDTH), subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )
    return [Text(line, style) for line in wrapper.wrap(replace_unprintable(text))]


def render_to_text(renderables: Iterable[RenderableType]) -> str:
    """Return `renderables` as plain text."""
    stream = io.StringIO()
    console = Console(file=stream, width=UNLIMITED_WIDTH, height=25, color_system=None, force_jupyter=False)
    for renderable in renderables:
        console.print(renderable)
    return stream.getvalue().rstrip("\n")


def format_duration(milliseconds: float) -> str:
    """Return the duration with a unit from ns to s."""
    units = ("s", 1e3), ("ms", 1), ("µs", 1e-3), ("ns", 1e-6)
    unit, size = next((pair for pair in units if milliseconds >= pair[1]), units[-1])
    amount = milliseconds / size
    return f"{amount:,.{1 if amount < 9.95 else 0}f} {unit}"


def format_points(value: float | None, sign: str = "") -> str:
    """Return `value` as an integer. With `sign="+"`, a positive value has a sign too."""
    return "n/a" if value is None else f"{value:{sign * bool(value)},.0f}"


def format_interval(low: float | None, high: float | None, sign: str = "") -> str:
    """Return `LOW to HIGH`, formatted as by `format_points`."""
    return "too few games" if low is None else f"{format_points(low, sign)} to {format_points(high, sign)}"


def format_bound_marker(policy: PolicySummary) -> str:
    """Return ≥ if the policy's mean is a lower bound."""
    return "≥" * policy.lower_bound


def replace_unprintable(text: str) -> str:
    """Return `text` on one line, without control characters: it may come from an untrusted run."""
    return "".join(char if char.isprintable() else " " if char.isspace() else "?" for char in text)


def _align_intervals(cells: list[str]) -> list[str]:
    parts = [cell.partition(" to ") for cell in cells]
    width = max(len(high) for _, _, high in parts)
    return [low + separator + high.rjust(width * bool(separator)) for low, separator, high in parts]
