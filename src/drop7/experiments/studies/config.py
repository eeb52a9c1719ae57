"""A study's parts, with inherited keys resolved. Policies stay text, so loading imports and starts nothing."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drop7.errors import InputError, format_truncated, make_unknown_name_error
from drop7.experiments.studies.grid import expand_grid, flatten_axes
from drop7.experiments.studies.schema import (
    PartTable,
    RangeTable,
    SeedsTable,
    TuneTable,
    parse_study_file,
    validate_table,
)
from drop7.experiments.studies.selection import Gates
from drop7.fileio.json_input import read_file
from drop7.fileio.paths import FilePath
from drop7.game.rulesets import Ruleset
from drop7.game.rulesets import ruleset as resolve_ruleset
from drop7.results.seeds import (
    FRESH,
    RESERVED_TEST_SEEDS,
    format_seed,
    make_seed_range,
    ranges_overlap,
    validate_max_moves,
)
from drop7.results.store.study_index import DEFAULT_PART, PART_NAME
from drop7.results.stored_json import redact_home
from drop7.specs import Access

MAX_PARTS = 64
SHIPPED_STUDY_DIRECTORY = Path(__file__).parent


@dataclass(frozen=True, kw_only=True)
class Part:
    """One comparison. Its reference is the first of `policies`, or else the first grid point."""

    name: str
    question: str
    policies: list[str]  # played in every block
    labels: dict[str, str]  # by spec
    points: list[str]  # of the grid
    search: TuneTable | None  # each of its `keys` is a RangeTable or a list of choices
    gates: Gates
    seeds: range
    held_out: range | None
    rules: Ruleset
    max_moves: int
    luck: bool
    details: bool

    @property
    def selects(self) -> bool:
        """Whether `seeds` are used for selection, by a grid or a search."""
        return bool(self.points or self.search)


@dataclass(frozen=True)
class Study:
    """A loaded study file."""

    source: str  # a shipped study's name, or a path
    text: str
    title: str
    question: str
    parts: list[Part]

    def select_parts(self, names: Collection[str]) -> list[Part]:
        """Return the parts with these `names` in the file's order, or all parts if there are no names."""
        known_names = [part.name for part in self.parts]
        if unknown_names := [name for name in names if name not in known_names]:
            raise make_unknown_name_error("part", unknown_names[0], known_names)
        return [part for part in self.parts if part.name in names or not names]


def list_shipped_studies() -> list[str]:
    """Return the names of the studies in the package."""
    return sorted(file.stem for file in SHIPPED_STUDY_DIRECTORY.glob("*.toml"))


def load_study(study: FilePath, games: int | None = None, level_bonus: int | None = None) -> Study:
    """Load a shipped study by name, or a file. `games` and `level_bonus` override every value in it."""
    source, shipped_names = os.fspath(study), list_shipped_studies()
    file = SHIPPED_STUDY_DIRECTORY / f"{source}.toml" if study in shipped_names else Path(source)
    if PART_NAME.fullmatch(source) and not file.exists():
        raise make_unknown_name_error("study", source, shipped_names)
    if games is not None:
        make_seed_range(0, games)  # this error must not name the file
    return read_file(file, lambda content: _parse_study(source, content, games, level_bonus))


@contextmanager
def prefix_errors(key: str) -> Iterator[None]:
    """Prefix the message of an InputError with `key`, unless that is empty."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}{': ' * bool(key)}{error}") from error.__cause__


def _parse_study(source: str, content: bytes, games: int | None, level_bonus: int | None) -> Study:
    text, top = parse_study_file(content)
    tables = {DEFAULT_PART: PartTable()} if top.parts is None else top.parts
    if not 1 <= len(tables) <= MAX_PARTS:
        raise InputError(f"a study has 1 to {MAX_PARTS} parts, got {len(tables):,}")
    parts = []
    for name, table in tables.items():
        if not PART_NAME.fullmatch(name):
            raise InputError(
                f"a part's name is up to 64 letters, digits, - and _, got {format_truncated(name)}"
            )
        overrides = {key: getattr(table, key) for key in {"question", *table.model_fields_set}}
        overrides["labels"] = top.labels | table.labels
        overrides |= {} if level_bonus is None else {"level_bonus": level_bonus}
        with prefix_errors(f"parts.{name}" if top.parts else ""):
            parts.append(_build_part(name, top.model_copy(update=overrides), games))
    _reject_held_out_overlaps(parts)
    specs = dict.fromkeys(spec for part in parts for spec in part.policies + part.points)
    if unknown_specs := [spec for part in parts for spec in part.labels if spec not in specs]:
        raise make_unknown_name_error("spec in labels", unknown_specs[0], specs)
    return Study(source, text, Path(source).stem if top.title is None else top.title, top.question, parts)


def _build_part(name: str, table: PartTable, games: int | None) -> Part:
    policies = table.policies if table.baseline is None else [table.baseline, *table.policies]
    with prefix_errors("grid"):
        points = [] if table.grid is None else expand_grid(table.grid)
    with prefix_errors("tune.keys"):
        search = _build_search(table.tune) if table.tune else None
    if points and search:
        raise InputError("a part has either a grid or tune, not both")
    if not (policies or points or search):
        raise InputError("there is nothing to play; give policies, a grid or tune")
    if not (points or search) and (table.gates or table.held_out):
        raise InputError("gates and held_out are for the champion of a grid or of tune, and there is neither")
    if search and not table.held_out:
        raise InputError("tune needs held_out seeds, on which its champion is reported")
    if table.gates and not (policies and table.held_out):
        raise InputError("gates need a baseline to measure against, and held_out seeds to guard")
    with prefix_errors("held_out"):
        held_out = _build_seeds(table.held_out, games) if table.held_out else None
    with prefix_errors("max_moves"):
        max_moves = validate_max_moves(table.max_moves)
    return Part(
        name=name,
        question=table.question,
        policies=policies,
        labels=table.labels,
        points=points,
        search=search,
        gates=Gates.from_text(table.gates, Access.BUILT_IN),
        seeds=_build_seeds(table, games),
        held_out=held_out,
        rules=resolve_ruleset(table.ruleset).with_bonus(table.level_bonus),
        max_moves=max_moves,
        luck=table.luck,
        details=table.details,
    )


def _build_search(table: TuneTable) -> TuneTable:
    """Flatten and validate the keys. Paths are written as the index stores them, so saved trials compare equal."""
    axes: dict[str, Any] = {}
    for name, axis in flatten_axes(table.keys, allows_ranges=True).items():
        with prefix_errors(name):
            if isinstance(axis, dict):
                axes[name] = validate_table(RangeTable, axis)
            else:
                axes[name] = [redact_home(value) if isinstance(value, str) else value for value in axis]
    return table.model_copy(update={"keys": axes, "policy": redact_home(table.policy)})


def _build_seeds(table: SeedsTable, games: int | None) -> range:
    games = table.games if games is None else games
    if table.seed is None or games is None:
        raise InputError(f"the key '{'seed' if table.seed is None else 'games'}' is missing")
    if table.seed == FRESH:
        raise InputError(f"a study names its seed, so that it can be run again; it cannot be '{FRESH}'")
    seeds = make_seed_range(table.seed, games)
    for reserved in RESERVED_TEST_SEEDS:
        if ranges_overlap(seeds, reserved):
            raise InputError(
                f"the seeds {_format_range(seeds)} overlap {_format_range(reserved)}, which drop7-bench seals"
            )
    return seeds


def _reject_held_out_overlaps(parts: list[Part]) -> None:
    for part in parts:
        for other in parts:
            if part.held_out and other.selects and ranges_overlap(part.held_out, other.seeds):
                owner, other_owner = (f" of '{name}'" * (len(parts) > 1) for name in (part.name, other.name))
                raise InputError(
                    f"the held_out seeds{owner}, {_format_range(part.held_out)},"
                    f" overlap the selection seeds{other_owner}, {_format_range(other.seeds)}"
                )


def _format_range(seeds: range) -> str:
    return f"{format_seed(seeds[0])} to {format_seed(seeds[-1])}"
