"""Reports of a saved run or study: an HTML page, summary tables and charts. No policy is parsed."""

import base64
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from drop7.errors import InputError
from drop7.fileio.atomic import FileConflictError, write_atomically, write_new_file
from drop7.fileio.paths import FilePath, expand_user_path, format_path, translate_os_errors
from drop7.reporting.charts import CHART_NAMES, ChartData, get_style, render_pdf, render_svg
from drop7.results.formatting import UNITS_NOTE, format_duration, format_points, iterate_tables
from drop7.results.manifest import validate_labels
from drop7.results.paper_tables import format_tables
from drop7.results.store.study_index import (
    DEFAULT_PART,
    ROLE_WARNINGS,
    Entry,
    Index,
    get_study_warning,
    list_saved_runs,
)

DEFAULT_FILE_NAME = "report.html"

_HTML_SUFFIXES = ".html", ".htm", ""
_TABLE_FORMATS = {".md": "markdown", ".tex": "latex", ".csv": "csv"}
_HTML_PREFIX = b'<!doctype html>\n<meta name="generator" content="drop7-report-v1">'
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("drop7.reporting", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class _Section:
    """A run, or a block of a study. `data` is None if the study has not begun that block."""

    entry: Entry | None
    warning: str  # about the block's role
    data: ChartData | None

    def get_keys(self) -> dict[str, str]:
        return self.entry.get_keys() if self.entry else {}


def report_html(directory: FilePath) -> str:
    """Return the self-contained HTML report. It names no host and no home directory.

    Args:
        directory: A saved run or study.

    Raises:
        InputError: A run, or a part of the study, is missing or corrupt.
    """
    return _render_html(*_read_sections(directory, ()))


def write_report(
    directory: FilePath,
    file: FilePath | None = None,
    *,
    chart: str | None = None,
    labels: Sequence[str] = (),
    overwrite: bool = False,
) -> Path:
    """Write a report in the format that the name of `file` gives.

    Args:
        directory: A saved run or study.
        file: `.html` for the page; `.md`, `.tex` or `.csv` for the summary table; `.svg` or `.pdf` for charts.
            The default is report.html in `directory`.
        chart: `differences`, `scores`, `survival` or `cost`. SVG needs one; a PDF without one has them all.
        labels: A name for each policy of a run, instead of the saved ones.
        overwrite: Whether to replace an existing file. An earlier HTML report is always replaced.

    Returns:
        The path of the file.

    Raises:
        InputError: The format or chart is unknown, a run is missing or corrupt, or the file cannot be written.
    """
    path = expand_user_path(file or Path(directory, DEFAULT_FILE_NAME))
    suffix = path.suffix.lower()
    if suffix not in (*_HTML_SUFFIXES, *_TABLE_FORMATS, ".svg", ".pdf"):
        raise InputError(
            f"the file's name must end in .html, .md, .tex, .csv, .svg or .pdf, got {format_path(path)}"
        )
    if chart is not None and suffix not in (".svg", ".pdf"):
        raise InputError(f"--chart needs a file whose name ends in .svg or .pdf, got {format_path(path)}")
    index, sections = _read_sections(directory, labels)
    played = [
        (section, section.data) for section in sections if section.data and section.data.comparison.played
    ]
    if suffix in _HTML_SUFFIXES:
        content, overwrite = _render_html(index, sections).encode(), overwrite or _is_html_report(path)
    elif not played:
        raise InputError(f"{format_path(directory)} holds no games yet")
    elif suffix in _TABLE_FORMATS:
        tables = [
            (section.get_keys(), [section.warning] * bool(section.warning), data.comparison)
            for section, data in played
        ]
        content = format_tables(tables, _TABLE_FORMATS[suffix]).encode()
    else:
        content = _render_charts(played, chart, suffix)
    try:
        (write_atomically if overwrite else write_new_file)(path, content)
    except FileConflictError as error:
        if overwrite:
            raise
        raise FileConflictError(
            f"{format_path(path)} exists already; add --overwrite to replace it"
        ) from error
    return path


def _read_sections(directory: FilePath, labels: Sequence[str]) -> tuple[Index | None, list[_Section]]:
    index, runs = list_saved_runs(directory)
    if index is None:
        ((_, run),) = runs
        if labels:
            run.manifest = dataclasses.replace(
                run.manifest, labels=validate_labels(labels, len(run.manifest.policies))
            )
        return None, [_Section(None, get_study_warning(run.directory) or "", ChartData.from_run(run))]
    if labels:
        raise InputError("--label is for one run; name a run's subdirectory, or use the study file's labels")
    runs_by_name, sections = {run.directory.name: run for _, run in runs}, []
    for entry in index.entries:
        saved = runs_by_name.get(entry.run_name)
        sections.append(
            _Section(entry, ROLE_WARNINGS[entry.role], ChartData.from_run(saved) if saved else None)
        )
    return index, sections


def _render_html(index: Index | None, sections: list[_Section]) -> str:
    def encode_chart(data: ChartData, name: str) -> str:
        return (
            f"data:image/svg+xml;base64,{base64.b64encode(render_svg(data, name, is_numbered=True)).decode()}"
        )

    page = _TEMPLATES.get_template("page.html").render(
        study=index,
        sections=sections,
        default_part=DEFAULT_PART,
        units_note=UNITS_NOTE,
        encode_chart=encode_chart,
        format_duration=format_duration,
        format_points=format_points,
        get_style=get_style,
        iterate_tables=iterate_tables,
    )
    return f"{_HTML_PREFIX.decode()}\n{page}\n"


def _render_charts(sections: list[tuple[_Section, ChartData]], chart: str | None, suffix: str) -> bytes:
    pages = [
        (
            data,
            name,
            " ".join([*(f"{value}." for value in section.get_keys().values()), section.warning]).strip(),
        )
        for section, data in sections
        for name in data.list_chart_names()
        if chart in (None, name)
    ]
    pages = pages or [(sections[0][1], str(chart), "")]  # drawing it raises the error that names the cause
    if suffix == ".pdf":
        return render_pdf(pages)
    if chart is None:
        raise InputError(f"an SVG file holds one chart; add --chart with one of {', '.join(CHART_NAMES)}")
    if len(pages) > 1:
        names = ", ".join(section.entry.run_name for section, _ in sections if section.entry)
        raise InputError(f"an SVG file holds one chart; report one of the study's subdirectories: {names}")
    return render_svg(*pages[0])


def _is_html_report(file: Path) -> bool:
    if not file.is_file():
        return False
    with translate_os_errors("read", file), file.open("rb") as stream:
        return stream.read(len(_HTML_PREFIX)) == _HTML_PREFIX
