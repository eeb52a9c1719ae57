"""`drop7 analyze`."""

from typing import Annotated, Any

import typer

from drop7.cli.output import (
    BOARD_LEGEND,
    AsJson,
    LevelBonus,
    RulesetSpec,
    make_console,
    print_json,
    render_board,
)
lazy from drop7 import registry
lazy from drop7.cli.explain import render_explanation
lazy from drop7.engine.bitboard import SOLID
lazy from drop7.game.position import Position
lazy from drop7.game.rulesets import ruleset as resolve_ruleset
lazy from drop7.planners.base import Policy
lazy from drop7.planners.decision import Decision
lazy from drop7.planners.explanation import explain_missing_values, serialize_details, serialize_forecast

_GRAY_NAMES = ("gray", "grey", "#")


def analyze(
    board: Annotated[
        list[str],
        typer.Argument(
            metavar="BOARD",
            help="Rows from the top: 0 or . empty, 1-7, 8 or # gray, 9 or + cracked. Empty top rows may be left out.",
        ),
    ],
    next_disc: Annotated[
        str, typer.Option("--next", metavar="N", help="The disc to drop: 1-7, or 8 for gray.")
    ],
    rise: Annotated[int, typer.Option(help="Drops left before the board rises, this one included.")],
    policy: Annotated[str | None, typer.Option(help="Default: best. See drop7 policies.")] = None,
    ruleset: RulesetSpec = "hardcore",
    level: Annotated[
        int | None, typer.Option(help="The level, outside Hardcore and Blitz. Default: 1.")
    ] = None,
    level_bonus: LevelBonus = None,
    as_json: AsJson = False,
) -> None:
    """Value each column of one position, and say why.

    Example: drop7 analyze ..6..../.75..9./8898888 --next 4 --rise 3
    """
    rules = resolve_ruleset(ruleset).with_bonus(level_bonus)
    disc: Any = SOLID if next_disc.lower() in _GRAY_NAMES else next_disc
    position = Position(" ".join(board), disc, rise, rules, level)
    planner = registry.policy(policy or registry.DEFAULT_POLICY).for_analysis()
    decision = planner.decide(position.for_planning())
    if as_json:
        print_json(_serialize_analysis(position, planner, decision))
        return

    console = make_console()
    console.print(render_board(position.board), BOARD_LEGEND, "", _describe_position(position), "", sep="\n")
    for part in render_explanation(position, decision):
        console.print(part)
    console.print(f"\n{planner} plays column {decision.column + 1}.", style="bold")


def _serialize_analysis(position: Position, planner: Policy, decision: Decision) -> dict[str, Any]:
    return {
        **{name: getattr(position, name) for name in ("board", "next", "rise", "level")},
        "column": decision.column,
        "values": decision.values,
        "unit": "points",
        "no_value_reasons": explain_missing_values(position, decision),
        **serialize_forecast(decision.forecast),
        **{name: getattr(decision, name) for name in ("work", "depth", "complete")},
        "policy": str(planner),
        "ruleset": position.ruleset.id,
        "details": serialize_details(decision),
    }


def _describe_position(position: Position) -> str:
    """Return the rules, the disc and the clock of `position` in words, so that a wrong option is noticed."""
    rules, later_drop_count = position.ruleset, position.rise - 1
    mode = f"{rules.name.capitalize()} mode" + (f", level {position.level}" if position.level else "")
    disc = "gray" if position.next == SOLID else f"a {position.next}"
    drops = f"this drop and {later_drop_count} more" if later_drop_count else "this drop"
    text = f"{mode}, with {rules.level_bonus:,} points a rise. The disc is {disc}. The board rises after {drops}."
    if not rules.is_seeded:
        text += (
            "\nThe policy does not know the coming discs: it plans as in Normal mode. drop7 solve uses them."
        )
    return text
