"""The policies `best` and `deep`."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar

from drop7.planners.selective.fast import Fast
from drop7.planners.selective.search import MAX_DEPTH, SearchSettings
from drop7.specs import boolean_field, float_field, integer_field, override_default

_ANALYSIS_DEFAULTS: dict[str, Any] = {"depth": 3, "squares": 24, "margin": 0.4}


@dataclass(frozen=True, kw_only=True)
class Best(Fast):
    """The learned network in a selective search, which goes deepest where columns are close."""

    name: ClassVar[str] = "best"

    squares: int = override_default(Fast, "squares", 72)
    work: int = integer_field(
        750_000, 1, 10**9, "the maximum number of boards that the deeper search evaluates"
    )
    depth: int = integer_field(MAX_DEPTH, 1, MAX_DEPTH, "the maximum number of moves to look ahead")
    margin: float = float_field(
        1.0, 0, 1000, "scales how far a column may trail the best and still be searched"
    )
    every_column: bool = boolean_field(False, "search every legal column to the same depth")

    def get_search_settings(self) -> SearchSettings:
        return SearchSettings(self.squares, self.depth, self.work, self.margin, self.every_column)

    def for_analysis(self) -> Best:
        """Return a search of every column that is cheap enough for a review. Explicit keys take precedence."""
        explicit = self.get_settings()
        keys: dict[str, Any] = _ANALYSIS_DEFAULTS | ({"depth": self.depth} if "work" in explicit else {})
        keys |= explicit | {"every_column": True}
        return dataclasses.replace(self, **keys)

    def _limit_depth(self, depth: int) -> Best:
        return dataclasses.replace(
            self, depth=depth, squares=min(self.squares, 8), every_column=False, max_ms=None
        )


@dataclass(frozen=True, kw_only=True)
class Deep(Best):
    """The search of best with wider margins, more samples and forty times the work."""

    name: ClassVar[str] = "deep"

    squares: int = override_default(Best, "squares", 200)
    work: int = override_default(Best, "work", 30_000_000)
    margin: float = override_default(Best, "margin", 2.0)

    def for_analysis(self) -> Deep:
        """Return a search of every column, four moves deep unless the key `depth` is explicit."""
        return dataclasses.replace(self, every_column=True, depth=self.get_settings().get("depth", 4))
