"""The Python examples of the README and the manual run as written. A page's examples share their names."""

import re
import sys
import textwrap
from pathlib import Path

import pytest

from drop7.extras import MissingExtra

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^ *```python\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
OPTIONAL = ("gymnasium", "pandas", "pyarrow", "distributed", "optuna")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        lines_above = "\n" * text.count("\n", 0, example.start(1))  # so that errors name the page's own line
        try:
            exec(compile(lines_above + textwrap.dedent(example[1]), page, "exec"), names)
        except ImportError as error:
            if not (isinstance(error, MissingExtra) or error.name in OPTIONAL):
                raise
            pytest.skip(str(error))
