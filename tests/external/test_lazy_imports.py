"""User code with deferred evaluation: lazy imports, and annotations that are never evaluated."""

import subprocess
import sys

import drop7
from drop7.external.python.fingerprint import compute_function_digest

from support.positions import OPENING

NOTEBOOK = """
import dataclasses
import drop7
lazy from settings import COLUMN
lazy import not_installed
lazy from drop7 import Position

@dataclasses.dataclass
class Chooser:
    last: Position | None = None

    def choose(self, position: Position) -> int:
        return COLUMN if COLUMN in position.legal_columns else position.legal_columns[0]

def policy(position: Position, fraction: float = 1) -> int:
    return Chooser().choose(position)

games = drop7.play_games(drop7.policy(policy, fraction=0.5), range(4), 2)
print(games.failures, games.all_columns[0])
"""


def run_cell(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["policy"]


def test_notebook_function_runs_in_worker_processes(tmp_path):
    (tmp_path / "settings.py").write_text("COLUMN = 5\n")
    (tmp_path / "notebook.py").write_text(NOTEBOOK)
    assert subprocess.check_output([sys.executable, tmp_path / "notebook.py"], text=True) == "{} 5\n"


def test_digest_is_invariant_to_resolving_lazy_imports(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "lazy_column.py").write_text("COLUMN = 5")
    function = run_cell("lazy from lazy_column import COLUMN\ndef policy(position): return COLUMN")
    digest = compute_function_digest(function)
    assert function(OPENING) == 5
    assert compute_function_digest(function) == digest


def test_digest_of_annotated_class_is_invariant_to_line_numbers():
    cell = "class Mine:\n    column: int = 3\ndef policy(position): return Mine.column"
    assert compute_function_digest(run_cell(cell)) == compute_function_digest(run_cell("\n\n" + cell))


def test_listed_files_include_data_of_lazily_imported_module(tmp_path):
    (tmp_path / "column.txt").write_text("5")
    (tmp_path / "lazy_reader.py").write_text(f"COLUMN = int(open({str(tmp_path / 'column.txt')!r}).read())")
    (tmp_path / "lazy_helper.py").write_text("lazy import lazy_reader\ndef pick(): return lazy_reader.COLUMN")
    (tmp_path / "mine.py").write_text(
        "lazy import not_installed\nlazy from lazy_helper import pick\ndef policy(position): return pick()"
    )
    policy = drop7.policy(str(tmp_path / "mine.py"))
    assert "column.txt" in {file.name for file in policy.list_files()}
    assert policy.decide(OPENING).column == 5


def test_numba_leaf_can_use_lazy_imports(tmp_path):
    (tmp_path / "lazy_weight.py").write_text("WEIGHT = 2.0")
    (tmp_path / "clock.py").write_text(
        "import numba\nlazy from lazy_weight import WEIGHT\n"
        "@numba.njit\ndef leaf(cells, next, rise): return WEIGHT * rise"
    )
    assert drop7.leaf(str(tmp_path / "clock.py")).evaluate([OPENING]).tolist() == [10]


def test_annotations_can_name_undefined_types(tmp_path):
    (tmp_path / "typed.py").write_text("def leaf(cells: Cells, next, rise, value: float = 1): return value")
    assert drop7.leaf(f"{tmp_path / 'typed.py'}:leaf,value=0.5").evaluate([OPENING]).tolist() == [0.5]
