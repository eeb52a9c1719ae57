"""The result of `compare`."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas

from drop7.errors import InputError
from drop7.extras import require_extra
from drop7.results.games import Games, PairedGames
from drop7.results.summary import Summary
lazy from drop7.results.formatting import render_summary, render_to_text
lazy from drop7.results.paper_tables import format_tables


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Summary):
    """The statistics of policies that played the same games. Printing it gives the tables of `drop7 compare`.

    Attributes:
        policies: A PolicySummary for each policy.
        differences: A Difference from the first policy for each of the others.
        games: Each policy's `Games`, if they were kept.
        directory: The directory in which the run is saved, if any.
    """

    games: PairedGames = ()
    directory: Path | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the object that `--json` prints."""
        manifest = self.manifest

        def serialize_row(row: Any) -> dict[str, Any]:
            items = dataclasses.asdict(row).items()
            return {key: value for key, value in items if manifest.luck or "adjusted" not in key}

        return {
            "ruleset": manifest.ruleset,
            "level_bonus": manifest.rules.level_bonus,
            "max_moves": manifest.max_moves,
            **({"rounds": manifest.rounds} if manifest.rounds else {"seed": manifest.first_seed}),
            "games": self.played,
            "complete": self.complete,
            "sequential": self.sequential,
            "policies": [serialize_row(row) for row in self.policies],
            "differences": [serialize_row(row) for row in self.differences],
            "warnings": self.get_warnings(),
            "command": self.command,
            "out": self.directory and str(self.directory),
        }

    def format_table(self, format: str = "markdown") -> str:
        """Return the summary table, with a row for each policy.

        Args:
            format: `markdown`, `latex` (for the booktabs package) or `csv`.

        Raises:
            InputError: If the format is unknown.
        """
        return format_tables([({}, [], self)], format)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return arrays with an entry for each game of each policy, by column name.

        Raises:
            InputError: If the games were not kept.
        """
        if not self.games:
            raise InputError("this comparison did not keep its games; pass keep_games=True")
        names = {"policy": self.manifest.policies, "label": self.manifest.labels}
        columns = {
            key: np.repeat(np.array(texts, object), self.played) for key, texts in names.items() if texts
        }
        return columns | Games.join(self.games).arrays()

    def frame(self) -> Any:
        """Return `arrays()` as a pandas data frame. This needs the extra `tables`."""
        require_extra("tables", "pandas")
        return pandas.DataFrame(self.arrays())

    def __repr__(self) -> str:
        return render_to_text(render_summary(self))
