"""Decisions, scenarios and search trees as JSON for the pages."""

import math

from drop7.analysis.review import MOVES_OF_LIFE, POINTS, Unit
from drop7.engine.bitboard import SOLID
from drop7.game.position import Position
from drop7.planners.decision import Decision
from drop7.planners.explanation import explain_missing_values, summarize_details
from drop7.planners.inspection import ScenarioTrace, TreeNode
from drop7.web.schemas import Json
from drop7.web.snapshots import serialize_timeline

_SEARCH_VALUE_UNIT = {
    "name": "points",
    "label": "Value in points",
    "decimals": 0,
    "is_absolute": False,
    "note": "A value is the points that the search counts, plus its estimate of the final board. Only the gaps matter.",
}


def serialize_unit(unit: Unit, assumption: str) -> Json:
    """Return `unit` for display, with a note that it assumes `assumption`."""
    note = f"{unit.label}: {unit.definition}, assuming {assumption}."
    return {
        "name": unit.name,
        "label": unit.label,
        "decimals": unit.decimals,
        "is_absolute": True,
        "note": note,
    }


def serialize_decision(position: Position, decision: Decision) -> Json:
    """Return `decision` for `position`. Its `values` are its forecast if it has one, in the given `unit`."""
    values, unit = decision.values, _SEARCH_VALUE_UNIT
    if forecast := decision.forecast:
        values = forecast.life or forecast.points or values
        unit = serialize_unit(MOVES_OF_LIFE if forecast.life else POINTS, forecast.assumption)
    if not position.ruleset.is_seeded:
        unit = unit | {
            "note": f"{unit['note']} Sequence is planned with the odds of Normal, not with its known discs."
        }
    details = summarize_details(decision)
    return {
        "column": decision.column,
        "depth": decision.depth,
        "values": values,
        "unit": unit,
        "missing_reasons": explain_missing_values(position, decision),
        details.pop("kind") + "_details": details,
    }


def serialize_scenario(position: Position, trace: ScenarioTrace) -> Json:
    """Return the timeline of `trace` from `position`, and its terms, rounded so that they add up to its total."""
    terms = {
        "Points scored": trace.points,
        "Death penalty": trace.terminal_value,
        "Leaf value of the last board": trace.leaf_value,
    } | ({"Luck taken off": trace.luck_adjustment} if trace.luck_adjustment else {})
    total = int(trace.total + math.copysign(0.5, trace.total))  # half away from zero, as the page rounds
    rounded_terms = {label: round(value) for label, value in terms.items()}
    rounded_terms[max(terms, key=lambda label: terms[label] % 1 != 0)] += total - sum(rounded_terms.values())
    return {
        "timeline": serialize_timeline(trace.outcomes, position),
        "terms": [{"label": label, "value": value} for label, value in rounded_terms.items()],
        "total": total,
        "ending": trace.end_reason,
    }


def serialize_tree_node(node: TreeNode) -> Json:
    """Return `node` and its children, with a description of how its value follows from theirs."""
    children = [
        {
            "label": _label_child(child),
            "board": None if child.kind == "chance" else child.board,
            "points": None if child.kind == "chance" else child.points,
            # The note of a child that can be opened and has a value is displayed once it is opened.
            "note": None if child.is_expandable and child.value is not None else child.note,
            **{
                name: getattr(child, name)
                for name in ("probability", "value", "visits", "is_best", "is_expandable")
            },
        }
        for child in node.children
    ]
    if node.kind == "chance":
        description = f"{_format_disc(node.disc).capitalize()} goes into column {(node.column or 0) + 1}."
        if node.visits is not None:
            description += f" Its outcomes are those that {node.visits:,} visits have sampled."
        elif node.note is None:  # a planner that combines outcomes in another way says so in its note
            description += " Its value is the mean of each outcome's points plus value, weighted by chance."
    else:
        description = (
            f"The planner has {_format_disc(node.disc)} to drop, and the board rises in {node.rise}."
        )
        description += " It chooses the starred column. Press a column to see its outcomes."
    if node.value is not None:
        description += f" Value: {node.value:,.0f} points.".replace("-", "−")
    return {
        "board": node.board,
        "description": f"{description} {node.note or ''}".strip(),
        "children": children,
    }


def _label_child(node: TreeNode) -> str:
    if node.kind == "chance":
        return f"Column {(node.column or 0) + 1}"
    if node.kind == "game_over":
        return "Game over"
    label = (
        "Any next disc" if node.disc is None else f"Next disc {'gray' if node.disc == SOLID else node.disc}"
    )
    return label + " (leaf)" * (node.kind == "leaf")


def _format_disc(disc: int | None) -> str:
    return "an unknown disc" if disc is None else "a gray disc" if disc == SOLID else f"a {disc}"
