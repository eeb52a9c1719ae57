"""Summary tables for publications: Markdown, LaTeX and CSV, with users' text escaped."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from drop7.errors import make_unknown_name_error
from drop7.results.formatting import (
    format_bound_marker,
    format_duration,
    format_interval,
    format_points,
    replace_unprintable,
)
from drop7.results.summary import Summary

CSV_FORMAT = "drop7-summary-v1"

# The columns that identify a block of a study, the sentences that introduce it, and its statistics.
Section = tuple[dict[str, str], list[str], Summary]

# Where a spreadsheet would begin a formula, a number or a date. Some split cells at semicolons, even in quotes.
_SPREADSHEET_TRIGGER = re.compile(r"^(?=[\s=+\-@\d]|\.\d)|(?<=[;\t\r\n])(?=\s*[=+\-@])")
_GREEK = "alpha", "beta", "gamma", "delta", "epsilon", "eta", "theta", "lambda", "mu", "pi", "sigma", "tau"
_LATEX_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_{}"}
    | {char: f"{{{char}}}" for char in "[]*`"}  # a preceding \\ would take [ and * as its arguments
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        '"': r"\texttt{\char34}",
    }
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "≥": r"$\geq$", "µ": r"$\mu$"}
    | {unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('mb', 'm')}"): f"$\\{name}$" for name in _GREEK}
)
_ESTIMATE_KEYS = "se", "low", "high"
_POLICY_KEYS = (
    *("label", "policy", "games", "mean_score", *_ESTIMATE_KEYS, "lower_bound", "median_score", "mean_moves"),
    *(
        "censored",
        "failed",
        "ms_per_decision",
        "adjusted_score",
        *(f"adjusted_{key}" for key in _ESTIMATE_KEYS),
    ),
)
_DIFFERENCE_KEYS = "mean", "low", "high", "adjusted_mean", "adjusted_low", "adjusted_high", "verdict"


def format_tables(sections: Sequence[Section], table_format: str) -> str:
    """Return a table for each section in `markdown` or `latex`, or one for all of them in `csv`."""
    if table_format == "csv":
        return _format_csv(sections)
    formatters = {"markdown": _format_markdown, "latex": _format_latex}
    if table_format not in formatters:
        raise make_unknown_name_error("table format", str(table_format), [*formatters, "csv"])
    tables = []
    for keys, introduction, summary in sections:
        sentences = [f"{key.capitalize()}: {value}." for key, value in keys.items()]
        sentences += [*introduction, *summary.describe_conditions(), "Time is for one decision."]
        if summary.manifest.luck:
            sentences.append("Means and differences are luck-adjusted.")
        sentences += summary.get_warnings()
        tables.append(formatters[table_format](list(_iterate_rows(summary)), " ".join(sentences)))
    return "\n".join(tables)


def escape_spreadsheet_text(text: str) -> str:
    """Return `text` with an apostrophe wherever a spreadsheet would not read it as text."""
    return _SPREADSHEET_TRIGGER.sub("'", text)


def _iterate_rows(summary: Summary) -> Iterator[list[str]]:
    """Yield the headings, then a row for each policy."""
    prefix, has_differences = "adjusted_" * summary.manifest.luck, bool(summary.differences)

    def get_interval(row: Any) -> tuple[float | None, float | None]:
        return getattr(row, f"{prefix}low"), getattr(row, f"{prefix}high")

    yield ["Policy", "Mean score", "95% interval", *["Difference", "95% interval"] * has_differences, "Time"]
    for policy, difference in zip(summary.policies, [None, *summary.differences], strict=False):
        mean = format_points(policy.adjusted_score if prefix else policy.mean_score)
        row = [policy.label, format_bound_marker(policy) + mean, format_interval(*get_interval(policy))]
        if difference:
            row.append(format_points(getattr(difference, f"{prefix}mean"), "+"))
            row.append(format_interval(*get_interval(difference), "+"))
        elif has_differences:
            row += ["", ""]
        yield [*row, format_duration(policy.ms_per_decision)]


def _format_markdown(rows: list[list[str]], caption: str) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$@]|:(?=//|\w+:)|(?<=www)\.", r"\\\g<0>", replace_unprintable(text))

    cells = [list(map(escape, row)) for row in rows]
    cells.insert(1, ["---", *["---:"] * (len(rows[0]) - 1)])
    return "".join(f"| {' | '.join(row)} |\n" for row in cells) + f"\n{escape(caption)}\n"


def _format_latex(rows: list[list[str]], caption: str) -> str:
    def escape(text: str) -> str:
        return re.sub(r"-(?=-)", "-{}", replace_unprintable(text).translate(_LATEX_ESCAPES))

    def format_row(name: str, *numbers: str) -> str:
        return " & ".join([escape(name), *(escape(cell).replace("-", "$-$") for cell in numbers)]) + r" \\"

    headings, *body = (format_row(*row) for row in rows)
    tabular = [
        rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}",
        r"\toprule",
        headings,
        r"\midrule",
        *body,
    ]
    lines = [
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{escape(caption)}}}",
        *tabular,
    ]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _format_csv(sections: Sequence[Section]) -> str:
    has_luck, rows = any(summary.manifest.luck for _, _, summary in sections), []
    for keys, _, summary in sections:
        for policy, difference in zip(summary.policies, [None, *summary.differences], strict=False):
            row = keys | {key: getattr(policy, key) for key in _POLICY_KEYS}
            row |= {f"difference_{key}": getattr(difference, key, None) for key in _DIFFERENCE_KEYS}
            row |= {"ruleset": summary.manifest.ruleset, "format": CSV_FORMAT}
            rows.append({key: value for key, value in row.items() if has_luck or "adjusted" not in key})
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerows(map(list, rows[:1]))
    for row in rows:
        writer.writerow(
            escape_spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row.values()
        )
    return stream.getvalue()
