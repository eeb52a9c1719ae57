"""Renders a decision's explanation as terminal tables."""

from collections.abc import Iterator

from rich.console import RenderableType

from drop7.cli.output import make_table
from drop7.engine.bitboard import SIZE
from drop7.game.position import Position
from drop7.planners.decision import Decision
from drop7.planners.explanation import explain_decision


def render_explanation(position: Position, decision: Decision) -> Iterator[RenderableType]:
    """Yield the tables of `decision`, with a row for each column of `position`, and then its notes."""
    explanation = explain_decision(decision)
    for cells in filter(None, (explanation.table, explanation.appendix)):
        table = make_table("column", *cells)
        for column in range(SIZE):
            is_chosen = column == decision.column
            label = f"{column + 1}{' <' * is_chosen}{' full' * (column not in position.legal_columns)}"
            table.add_row(
                label, *[texts[column] for texts in cells.values()], style="bold" if is_chosen else None
            )
        yield from (table, "")
    yield "\n".join(explanation.notes)
